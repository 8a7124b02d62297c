"""What a record is, and how values become JSON and back."""
