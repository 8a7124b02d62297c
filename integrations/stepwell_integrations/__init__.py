"""Stepwell's built-in plugins. They use the core's public names only."""
