"""Reads a lake back: into a project, or into the cache behind a dashboard."""
