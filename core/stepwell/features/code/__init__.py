"""The source that a run started with: chosen, stored by content, compared and restored."""
