"""Versioned sets of files: gathering them, and getting them back."""
