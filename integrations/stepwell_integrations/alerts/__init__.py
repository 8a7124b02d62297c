"""Places that alerts are sent to."""
