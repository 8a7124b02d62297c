"""What a run records, and how values become JSON and back."""
