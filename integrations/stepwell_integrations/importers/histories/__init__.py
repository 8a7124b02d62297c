"""Text files that list a run's rows in order, with no ids: CSV, JSON Lines, trainer states."""
