"""The column cache: decoded rows, kept in files that can be deleted at any time."""
