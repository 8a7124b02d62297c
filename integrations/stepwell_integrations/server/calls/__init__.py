"""Trackio's wire protocol, with a few more fields and the `stepwell_*` calls."""
