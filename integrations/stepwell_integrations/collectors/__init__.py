"""Sources of system metrics."""
