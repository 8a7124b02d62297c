"""What a run prints: captured, stored within a size, and read back as plain text."""
