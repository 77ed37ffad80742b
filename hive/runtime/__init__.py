"""Agents, tools and the one loop that joins them."""

from typing import TYPE_CHECKING

from hive.lazy import lazy_exports
from hive.runtime.agent import Agent
from hive.runtime.calls import ToolRunner
from hive.runtime.context import RunContext
from hive.runtime.definition import Guardrail, Hook
from hive.runtime.errors import RunFailed, ToolError, ToolkitAlreadyBoundError
from hive.runtime.tasks import Task, TaskResult, TaskStatus
from hive.runtime.tools import Tool, Toolkit, collect_tools, tool

if TYPE_CHECKING:
    from hive.tools.delegation import DaemonDelegationToolkit, DelegationToolkit
    from hive.tools.file import FileToolkit
    from hive.tools.git import GitToolkit
    from hive.tools.shell import ShellToolkit
    from hive.tools.web import WebToolkit
else:
    # These toolkits live a layer above, so they are imported only when asked for.
    __getattr__ = lazy_exports(
        __name__,
        {
            "hive.tools.delegation": "DaemonDelegationToolkit DelegationToolkit",
            "hive.tools.file": "FileToolkit",
            "hive.tools.git": "GitToolkit",
            "hive.tools.shell": "ShellToolkit",
            "hive.tools.web": "WebToolkit",
        },
    )

__all__ = [
    "Agent",
    "DaemonDelegationToolkit",
    "DelegationToolkit",
    "FileToolkit",
    "GitToolkit",
    "Guardrail",
    "Hook",
    "RunContext",
    "RunFailed",
    "ShellToolkit",
    "Task",
    "TaskResult",
    "TaskStatus",
    "Tool",
    "ToolError",
    "ToolRunner",
    "Toolkit",
    "ToolkitAlreadyBoundError",
    "WebToolkit",
    "collect_tools",
    "tool",
]
