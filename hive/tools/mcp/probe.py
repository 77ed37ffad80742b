"""An MCP server tells its tools only once it runs, so a role's servers are tried before a build."""

import asyncio
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hive.errors import Stopped
from hive.runtime.tools import refuse_collisions
from hive.settings.schema import Settings
from hive.tools.catalog import choose
from hive.tools.mcp.record import read_record
from hive.tools.mcp.toolkit import MCPToolkit
from hive.tools.workbench import Workbench
from hive.workspace.sandbox import Sandbox


def check_servers(names: Iterable[str], settings: Settings, sandbox: Sandbox) -> None:
    """Raise UsageError where a server's tools collide with others, or lack one that its record names."""
    choices = choose(names, settings)
    tools = [(name, choice.name) for choice in choices for name in choice.tool_names()]
    for choice in (choice for choice in choices if choice.server):
        # A server may need the project's files to start. Its first task will show whether it does.
        with suppress(Stopped, OSError), tempfile.TemporaryDirectory(prefix="hive-probe-") as folder:
            workbench = Workbench(Path(folder).resolve(), sandbox, None, {"HOME": folder, "TMPDIR": folder})
            tools += [
                (name, choice.name) for name in asyncio.run(_offered(choice.server, settings, workbench))
            ]
    refuse_collisions(tools)


async def _offered(name: str, settings: Settings, workbench: Workbench) -> list[str]:
    record = read_record(name, settings.mcp_servers[name], workbench.folder)
    async with await MCPToolkit(name, record).connect(workbench) as server:
        return [tool.name for tool in server.get_tools()]
