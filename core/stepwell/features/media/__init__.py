"""Rich values and saved files."""
