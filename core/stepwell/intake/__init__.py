"""The one way to write outside data into a project."""
