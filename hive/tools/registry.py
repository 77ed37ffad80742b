"""Turns a profile's `tools:` list into working tools for one role of a build."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from hive.models.types import Model
from hive.runtime.calls import ToolRunner
from hive.runtime.tools import Tool, Toolkit, refuse_collisions
from hive.settings.install import require_extra
from hive.settings.schema import Settings
from hive.tools.catalog import TOOLKITS, Choice, choose, unloadable
from hive.tools.file import FileToolkit
from hive.tools.git import GitToolkit
from hive.tools.mcp.record import read_record
from hive.tools.mcp.toolkit import MCPToolkit
from hive.tools.shell import ShellToolkit
from hive.tools.web import WebToolkit
from hive.tools.workbench import Workbench
from hive.workspace.sandbox import Policy, Sandbox


@dataclass(frozen=True)
class ToolContext:
    workspace: Path
    state_dir: Path  # agents that share it can message one another; keep it out of the sandbox's reach
    agent_id: str
    settings: Settings
    model: Model  # for delegates and sub-agents
    sandbox: Sandbox
    policy: Policy
    env: Mapping[str, str]
    may_write: Callable[[str], str | None] | None = None
    tool_runner: ToolRunner | None = None  # for delegates and sub-agents, so it is entered while it runs


def check_tools(names: Iterable[str], settings: Settings) -> None:
    """Raise UsageError for an unknown name, a bad MCP record, a missing extra or colliding tools."""
    _checked(names, settings)


@asynccontextmanager
async def open_tools(names: Iterable[str], context: ToolContext) -> AsyncIterator[list[Tool]]:
    """The named tools. MCP servers and the alarm clock run until the block ends."""
    choices = _checked(names, context.settings)
    async with AsyncExitStack() as stack:
        kits: dict[Choice, Toolkit | None] = {
            choice: await _open(choice, context, stack) for choice in choices
        }
        if all(kits.values()):
            tools = [each for choice, kit in kits.items() if kit for each in choice.tools_of(kit)]
        else:
            from hive.tools.inline import InlineTeam

            tools = await InlineTeam(context, kits).open(stack)
        refuse_collisions((each.name, each.owner) for each in tools)
        yield tools


def _checked(names: Iterable[str], settings: Settings) -> list[Choice]:
    choices = choose(names, settings)
    refuse_collisions((name, choice.name) for choice in choices for name in choice.tool_names())
    for choice in choices:
        if choice.server:
            read_record(choice.server, settings.mcp_servers[choice.server], Path())
            require_extra("mcp", "mcp")
        elif choice.name in ("web", "links"):
            require_extra("web", "trafilatura")
        if choice.name in ("clipboard", "knowledge", "links") and settings.memory.backend == "chroma":
            require_extra("memory", "chromadb")
    return choices


async def _open(choice: Choice, context: ToolContext, stack: AsyncExitStack) -> Toolkit | None:
    """The toolkit, or None for one that keeps state for each agent, which InlineTeam makes."""
    limits, folder = context.settings.tools, context.workspace
    sandbox, policy, env = context.sandbox, context.policy, context.env
    kit: Toolkit
    if choice.name == "file":
        kit = FileToolkit(
            folder, limits.file_max_read_bytes, limits.file_max_write_bytes, may_write=context.may_write
        )
    elif choice.name == "shell":
        allow_dev = limits.shell_allow_dev_commands
        kit = ShellToolkit(folder, policy.seconds, True, allow_dev, sandbox=sandbox, policy=policy, env=env)
    elif choice.name == "git":
        kit = GitToolkit(folder, sandbox=sandbox, policy=policy, env=env)
    elif choice.name == "web":
        kit = WebToolkit(allow_private=limits.web_allow_private)
    elif choice.server:
        record = read_record(choice.server, context.settings.mcp_servers[choice.server], folder)
        server = await MCPToolkit(choice.server, record).connect(Workbench(folder, sandbox, policy, env))
        kit = await stack.enter_async_context(server)
    elif choice.name in TOOLKITS:
        return None
    else:
        kit = _make_own(choice, context)
    return kit.bound_to(context.agent_id)


def _make_own(choice: Choice, context: ToolContext) -> Toolkit:
    offered = {"workspace": context.workspace, "context": context}
    try:
        wanted = inspect.signature(choice.kind).parameters
        return choice.kind(**{name: value for name, value in offered.items() if name in wanted})
    except Exception as error:
        raise unloadable(choice.name, error) from error
