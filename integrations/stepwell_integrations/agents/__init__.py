"""A read-only MCP server, through which an agent looks at runs."""
