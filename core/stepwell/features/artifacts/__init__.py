"""Versioned sets of files."""
