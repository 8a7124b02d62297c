"""LLM conversations, kept in a table of their own and searchable."""
