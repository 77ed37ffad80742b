"""Turns a list of toolkits into working tools, for a role of a build or an agent of the daemon."""

import inspect
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from hive.errors import UsageError
from hive.i18n import tr
from hive.runtime.tools import Tool, Toolkit, refuse_collisions
from hive.settings.install import require_extra
from hive.settings.schema import Settings
from hive.tools.catalog import ONLY_IN_BUILDS, TOOLKITS, Choice, choose, unloadable
from hive.tools.context import ToolContext
from hive.tools.file import FileToolkit
from hive.tools.git import GitToolkit
from hive.tools.mcp.record import read_record
from hive.tools.mcp.toolkit import MCPToolkit
from hive.tools.shell import ShellToolkit
from hive.tools.web import WebToolkit
from hive.tools.workbench import Workbench, workspace_folder
from hive.workspace.processes import scrubbed_environment


def check_tools(names: Iterable[str], settings: Settings, *, in_build: bool = False) -> None:
    """Raise UsageError for an unknown name, a bad MCP record, a missing extra or colliding tools."""
    choices = choose(names, settings)
    refuse_collisions((name, choice.name) for choice in choices for name in choice.tool_names())
    for choice in choices:
        if choice.name in ONLY_IN_BUILDS and not in_build:
            raise UsageError(tr("The toolkit {name} is only for the roles of a build.", name=choice.name))
        if choice.server:
            read_record(choice.server, settings.mcp_servers[choice.server], Path())
            require_extra("mcp", "mcp")
        elif choice.name in ("web", "links"):
            require_extra("web", "trafilatura")
        if choice.name in ("clipboard", "knowledge", "links") and settings.memory.backend == "chroma":
            require_extra("memory", "chromadb")


@asynccontextmanager
async def open_tools(names: Iterable[str], context: ToolContext) -> AsyncIterator[list[Tool]]:
    """The named tools. MCP servers and the alarm clock run until the block ends."""
    choices = choose(names, context.settings)
    async with AsyncExitStack() as stack:
        kits: dict[Choice, Toolkit | None] = {
            choice: await _open(choice, context, stack) for choice in choices
        }
        if all(kits.values()):
            tools = [each for choice, kit in kits.items() if kit for each in choice.tools_of(kit)]
        else:
            from hive.tools.team import AgentTeam

            tools = await AgentTeam(context, kits).open(stack)
        refuse_collisions((each.name, each.owner) for each in tools)
        yield tools


async def _open(choice: Choice, context: ToolContext, stack: AsyncExitStack) -> Toolkit | None:
    """The toolkit, or None for one that keeps state for each agent, which AgentTeam makes."""
    limits, folder = context.settings.tools, context.workspace
    sandbox, policy, env = context.sandbox, context.policy, context.env
    kit: Toolkit
    if choice.name in context.toolkits:
        kit = context.toolkits[choice.name]
    elif choice.name == "file":
        kit = FileToolkit(
            folder, limits.file_max_read_bytes, limits.file_max_write_bytes, may_write=context.may_write
        )
    elif choice.name == "shell":
        seconds, allow_dev = policy.seconds if policy else 30, limits.shell_allow_dev_commands
        kit = ShellToolkit(folder, seconds, True, allow_dev, sandbox=sandbox, policy=policy, env=env)
    elif choice.name == "git":
        kit = GitToolkit(folder, sandbox=sandbox, policy=policy, env=env)
    elif choice.name == "web":
        kit = WebToolkit(allow_private=limits.web_allow_private)
    elif choice.server:
        record = read_record(choice.server, context.settings.mcp_servers[choice.server], folder)
        place = Workbench(workspace_folder(folder), sandbox, policy, env or scrubbed_environment())
        server = await MCPToolkit(choice.server, record).connect(place)
        kit = await stack.enter_async_context(server)
    elif choice.name in TOOLKITS:
        return None
    else:
        kit = _make_own(choice, context)
    return kit.bound_to(context.agent_id)


def _make_own(choice: Choice, context: ToolContext) -> Toolkit:
    offered = {"workspace": workspace_folder(context.workspace), "context": context}
    try:
        wanted = inspect.signature(choice.kind).parameters
        return choice.kind(**{name: value for name, value in offered.items() if name in wanted})
    except Exception as error:
        raise unloadable(choice.name, error) from error
