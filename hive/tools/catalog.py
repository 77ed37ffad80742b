"""What the entries of a profile's `tools:` list name. Nothing here starts or stores anything."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.paths import hive_home
from hive.settings.schema import Settings
from hive.tools.base import Tool, Toolkit
from hive.tools.mcp.record import is_switched_off

# Each is the package `hive.tools.<name>`.
TOOLKITS = {
    "file": "FileToolkit",
    "shell": "ShellToolkit",
    "git": "GitToolkit",
    "web": "WebToolkit",
    "notepad": "NotepadToolkit",
    "memory": "MemoryToolkit",
    "comms": "CommsToolkit",
    "a2a": "A2AToolkit",
    "delegation": "DelegationToolkit",
    "sub_agents": "SubAgentToolkit",
    "schedule": "ScheduleToolkit",
    "world": "WorldToolkit",
    "mcp": "MCPToolkit",
    "links": "LinkToolkit",
    "tasks": "TaskToolkit",
    "knowledge": "KnowledgeToolkit",
    "alarms": "AlarmToolkit",
    "clipboard": "ClipboardToolkit",
}
ONLY_IN_BUILDS = {"explore": "ExploreToolkit", "project": "ProjectToolkit"}
ALL_TOOLKITS = TOOLKITS | ONLY_IN_BUILDS


@dataclass(frozen=True)
class Choice:
    name: str  # a key of TOOLKITS, `mcp:NAME`, or the user's own `source:Class`
    kind: type[Toolkit]
    only: frozenset[str] | None = None  # None: all of its tools

    @property
    def server(self) -> str:
        return self.name.removeprefix("mcp:") if self.name.startswith("mcp:") else ""

    def takes(self, tool_name: str) -> bool:
        return self.only is None or tool_name in self.only

    def tool_names(self) -> list[str]:
        """Those known beforehand: an MCP server tells its own only once it runs."""
        return [name for name in self.kind.declared_tools() if self.takes(name)]

    def tools_of(self, toolkit: Toolkit) -> list[Tool]:
        """The chosen tools. The first carries the toolkit's instructions, since a role has its own prompt."""
        tools = [replace(each, owner=self.name) for each in toolkit.get_tools() if self.takes(each.name)]
        if tools and toolkit.instructions:
            tools[0] = replace(tools[0], description=f"{tools[0].description} {toolkit.instructions}")
        return tools


def builtin(name: str) -> type[Toolkit]:
    kind: type[Toolkit] = getattr(importlib.import_module(f"hive.tools.{name}"), ALL_TOOLKITS[name])
    return kind


def choose(entries: Iterable[str], settings: Settings) -> list[Choice]:
    """One choice for each toolkit that the entries name, in their order."""
    chosen: dict[str, Choice] = {}
    for choice in (each for entry in entries for each in _read(entry.strip(), settings)):
        earlier = chosen.get(choice.name, choice)
        only = earlier.only | choice.only if earlier.only and choice.only else None
        chosen[choice.name] = Choice(choice.name, choice.kind, only)
    return list(chosen.values())


def _read(entry: str, settings: Settings) -> list[Choice]:
    source, colon, name = entry.partition(":")
    if source.lower() == "mcp":
        servers = [name.strip()] if colon else list(settings.mcp_servers)
        if not servers or servers[0] not in settings.mcp_servers:
            raise UsageError(
                tr("{entry} names no MCP server. Add it to mcp_servers in hive.json.", entry=entry)
            )
        return [
            Choice(f"mcp:{server}", builtin("mcp"))
            for server in servers
            if not is_switched_off(settings.mcp_servers[server])
        ]
    if colon:
        return [Choice(entry, _own_toolkit(entry))]
    toolkit, dot, tool_name = entry.lower().partition(".")
    if toolkit not in ALL_TOOLKITS:
        raise _unknown(entry)
    kind = builtin(toolkit)
    if dot and tool_name not in kind.declared_tools():
        raise _unknown(entry)
    return [Choice(toolkit, kind, frozenset([tool_name]) if dot else None)]


def _unknown(entry: str) -> UsageError:
    singles = [f"{name}.{each}" for name in ALL_TOOLKITS for each in builtin(name).declared_tools()]
    close = [single for single in singles if single.endswith(f".{entry}")]
    close += get_close_matches(entry.lower(), [*ALL_TOOLKITS, *singles], n=1)
    if close:
        return UsageError(
            tr("There is no toolkit or tool {entry!r}. Did you mean {close}?", entry=entry, close=close[0])
        )
    return UsageError(tr("There is no toolkit or tool {entry!r}. `hive tools` lists them.", entry=entry))


def _own_toolkit(entry: str) -> type[Toolkit]:
    source, _, name = entry.rpartition(":")
    try:
        is_file = source.endswith(".py")
        module = (
            _import_file(hive_home() / Path(source).expanduser())
            if is_file
            else importlib.import_module(source)
        )
        kind = getattr(module, name)
    except Exception as error:
        raise unloadable(entry, error) from error
    if not (isinstance(kind, type) and issubclass(kind, Toolkit)):
        raise UsageError(tr("{entry} is no toolkit. Make it a subclass of hive.Toolkit.", entry=entry))
    return kind


def unloadable(entry: str, error: Exception) -> UsageError:
    reason = f"{type(error).__name__}: {error}"
    return UsageError(
        tr("Mend the toolkit {entry}, which did not load: {reason}", entry=entry, reason=reason)
    )


def _import_file(path: Path) -> ModuleType:
    name = f"hive_toolkit_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
