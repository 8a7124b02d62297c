"""The plugin host: hook specifications, loading, and delivery of events."""
