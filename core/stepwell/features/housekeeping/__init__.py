"""Renaming and deleting, and giving the disk back."""
