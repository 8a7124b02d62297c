"""The `stepwell` command."""

from stepwell.cli.root import main

__all__ = ["main"]
