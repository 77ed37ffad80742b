"""Agents, tools and the one loop that joins them."""

from hive.runtime.context import RunContext
from hive.runtime.errors import ToolError, ToolkitAlreadyBoundError
from hive.runtime.tools import Tool, Toolkit, collect_tools, tool

__all__ = ["RunContext", "Tool", "ToolError", "Toolkit", "ToolkitAlreadyBoundError", "collect_tools", "tool"]
