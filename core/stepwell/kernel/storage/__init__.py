"""A project's files: where they are, its SQLite database and the locks on it."""
