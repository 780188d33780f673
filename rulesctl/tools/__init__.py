"""Writing `kind: Tools` documents from recorded calls or an MCP server."""
