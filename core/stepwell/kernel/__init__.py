"""What `init`, `log` and `finish` need. It imports nothing above it."""
