"""What a toolkit is written with."""

from hive.runtime.errors import ToolError, ToolkitAlreadyBoundError
from hive.runtime.tools import Tool, Toolkit, collect_tools, tool

__all__ = ["Tool", "ToolError", "Toolkit", "ToolkitAlreadyBoundError", "collect_tools", "tool"]
