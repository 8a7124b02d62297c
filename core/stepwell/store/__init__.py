"""A project's files: its journals, its SQLite database and the locks between them."""
