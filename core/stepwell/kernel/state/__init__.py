"""Applies records to the database, and reads the state of runs back."""
