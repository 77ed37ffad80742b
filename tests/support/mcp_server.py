"""A small MCP server. With a port as its argument, it serves over HTTP."""

import os
import socket
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("small", log_level="ERROR")


@server.tool(name="math.add")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def read(path: str) -> str:
    if not os.access(path, os.R_OK):
        raise ToolError("unreadable")
    return Path(path).read_text()


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def knock(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run((sys.argv[2:] or ["streamable-http"])[0], host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
