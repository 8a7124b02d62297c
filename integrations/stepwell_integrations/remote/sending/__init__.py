"""Empties a run's outbox. Nothing is cleared before the server's receipt, and the server ignores
what it has had before: together, that is exactly once."""
