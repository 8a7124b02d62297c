"""Deleting runs, versions and projects, and giving the disk back."""
