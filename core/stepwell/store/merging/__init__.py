"""Merges runs and artifacts from elsewhere into a project. Every step can be repeated."""
