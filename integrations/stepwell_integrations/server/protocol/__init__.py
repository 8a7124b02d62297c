"""Trackio's wire protocol, with a few more fields and the `stepwell_*` calls."""

from stepwell_integrations.server.protocol.routes import routes

__all__ = ["routes"]
