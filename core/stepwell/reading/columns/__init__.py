"""Stored JSON as Arrow columns. Importing anything in here loads pyarrow."""
