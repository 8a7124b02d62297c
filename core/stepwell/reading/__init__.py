"""Reading a project: its runs, SQL, and its JSON as Arrow columns."""
