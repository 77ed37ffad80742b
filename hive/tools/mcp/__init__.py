"""The tools of a Model Context Protocol server."""

from hive.tools.mcp.toolkit import MCPToolkit

__all__ = ["MCPToolkit"]
