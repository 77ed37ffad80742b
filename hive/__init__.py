"""HIVE turns an idea into a tested project.

The names here load on first use, so that importing the package costs the command line nothing.
"""

from typing import TYPE_CHECKING

from hive.lazy import lazy_exports

_HOMES = {
    "hive.memory.semantic": "SemanticMemory",
    "hive.memory.store": "HiveStore",
    "hive.models.anthropic": "Anthropic",
    "hive.models.scripted": "ScriptedModel",
    "hive.runtime": "Agent RunContext Task TaskResult TaskStatus Tool ToolError Toolkit collect_tools tool",
    "hive.tools.a2a": "A2AToolkit",
    "hive.tools.alarms": "AlarmToolkit",
    "hive.tools.clipboard": "ClipboardToolkit",
    "hive.tools.comms": "CommsToolkit",
    "hive.tools.delegation": "DaemonDelegationToolkit DelegationToolkit",
    "hive.tools.file": "FileToolkit",
    "hive.tools.git": "GitToolkit",
    "hive.tools.knowledge": "KnowledgeToolkit",
    "hive.tools.links": "LinkToolkit",
    "hive.tools.mcp": "MCPToolkit",
    "hive.tools.memory": "MemoryToolkit",
    "hive.tools.notepad": "NotepadToolkit",
    "hive.tools.schedule": "ScheduleToolkit",
    "hive.tools.shell": "ShellToolkit",
    "hive.tools.sub_agents": "SubAgentToolkit",
    "hive.tools.tasks": "TaskToolkit",
    "hive.tools.web": "WebToolkit",
    "hive.tools.world": "WorldToolkit",
}

if TYPE_CHECKING:
    from hive.memory.semantic import SemanticMemory as SemanticMemory
    from hive.memory.store import HiveStore as HiveStore
    from hive.models.anthropic import Anthropic as Anthropic
    from hive.models.scripted import ScriptedModel as ScriptedModel
    from hive.runtime import Agent as Agent
    from hive.runtime import RunContext as RunContext
    from hive.runtime import Task as Task
    from hive.runtime import TaskResult as TaskResult
    from hive.runtime import TaskStatus as TaskStatus
    from hive.runtime import Tool as Tool
    from hive.runtime import ToolError as ToolError
    from hive.runtime import Toolkit as Toolkit
    from hive.runtime import collect_tools as collect_tools
    from hive.runtime import tool as tool
    from hive.tools.a2a import A2AToolkit as A2AToolkit
    from hive.tools.alarms import AlarmToolkit as AlarmToolkit
    from hive.tools.clipboard import ClipboardToolkit as ClipboardToolkit
    from hive.tools.comms import CommsToolkit as CommsToolkit
    from hive.tools.delegation import DaemonDelegationToolkit as DaemonDelegationToolkit
    from hive.tools.delegation import DelegationToolkit as DelegationToolkit
    from hive.tools.file import FileToolkit as FileToolkit
    from hive.tools.git import GitToolkit as GitToolkit
    from hive.tools.knowledge import KnowledgeToolkit as KnowledgeToolkit
    from hive.tools.links import LinkToolkit as LinkToolkit
    from hive.tools.mcp import MCPToolkit as MCPToolkit
    from hive.tools.memory import MemoryToolkit as MemoryToolkit
    from hive.tools.notepad import NotepadToolkit as NotepadToolkit
    from hive.tools.schedule import ScheduleToolkit as ScheduleToolkit
    from hive.tools.shell import ShellToolkit as ShellToolkit
    from hive.tools.sub_agents import SubAgentToolkit as SubAgentToolkit
    from hive.tools.tasks import TaskToolkit as TaskToolkit
    from hive.tools.web import WebToolkit as WebToolkit
    from hive.tools.world import WorldToolkit as WorldToolkit
else:
    __getattr__ = lazy_exports(__name__, _HOMES)
    __all__ = sorted(" ".join(_HOMES.values()).split())
