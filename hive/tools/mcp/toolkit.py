import asyncio
import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hive.errors import Stopped, UsageError
from hive.i18n import tr
from hive.settings.install import require_extra
from hive.text import one_line
from hive.tools.base import Tool, ToolError, Toolkit
from hive.tools.mcp.record import ServerRecord, read_record

if TYPE_CHECKING:
    from mcp import Client

    from hive.tools.workbench import Workbench


class MCPToolkit(Toolkit):
    """Use the tools of an MCP server. Make one with `from_stdio` or `from_config`."""

    def __init__(self, name: str, record: ServerRecord) -> None:
        self.name = name
        self._record = record
        self._tools: list[Tool] = []
        self._closing = asyncio.Event()
        self._session: asyncio.Task[None] | None = None

    @classmethod
    async def from_stdio(
        cls,
        command: str,
        args: Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
    ) -> Self:
        """Start a server. Of your environment it gets only PATH, HOME and the like, plus `env`."""
        record = ServerRecord(
            command=command,
            args=tuple(map(str, args or ())),
            env=dict(env or {}),
            cwd=str(cwd) if cwd else None,
        )
        return await cls(command, record).connect()

    @classmethod
    async def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Connect as a record says: `command`, `args`, `env` and `cwd`, or `url` and `headers`."""
        name = str(config.get("name") or config.get("command") or "mcp")
        return await cls(name, read_record(name, config, Path.cwd())).connect()

    async def connect(self, bench: "Workbench | None" = None) -> Self:
        """Reach the server, or raise Stopped. With a workbench, it is started in that sandbox."""
        require_extra("mcp", "mcp")
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        # The client must be left in the task that entered it, and it wraps whatever is raised inside it
        # in an ExceptionGroup. A task of its own keeps both from the caller.
        self._session = asyncio.create_task(self._hold(bench, ready))
        try:
            await asyncio.wait([ready, self._session], return_when=asyncio.FIRST_COMPLETED)
            if self._session.done():
                self._session.result()
        except BaseException:
            self._session.cancel()
            await asyncio.gather(self._session, return_exceptions=True)
            raise
        return self

    def get_tools(self) -> list[Tool]:
        """The server's tools, as they were when it was reached."""
        return list(self._tools)

    async def close(self) -> None:
        """End the connection and the server. It is safe to call twice."""
        self._closing.set()
        if self._session:
            await asyncio.gather(self._session, return_exceptions=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _hold(self, bench: "Workbench | None", ready: asyncio.Future[None]) -> None:
        from mcp import Client

        from hive.tools.mcp.transports import transport

        seconds = self._record.timeout
        with tempfile.TemporaryFile("a+", errors="replace") as log:
            try:
                async with (
                    asyncio.timeout(seconds) as deadline,
                    Client(transport(self._record, bench, log), read_timeout_seconds=seconds) as client,
                ):
                    self._tools = await self._list(client)
                    deadline.reschedule(None)
                    ready.set_result(None)
                    await self._closing.wait()
            except Exception as error:
                cause = _innermost(error)
                if isinstance(cause, Stopped | UsageError):
                    raise cause from None
                log.seek(0)
                message = tr(
                    "The MCP server {name} did not start: {reason}. Check its command or url.",
                    name=self.name,
                    reason=one_line(str(cause), 300)
                    or tr("no answer within {seconds:g} seconds", seconds=seconds),
                )
                raise Stopped(f"{message}\n{log.read()[-1000:]}".strip()) from None

    async def _list(self, client: "Client") -> list[Tool]:
        page = await client.list_tools()
        offered = {each.name: each for each in page.tools}
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            offered |= {each.name: each for each in page.tools}
        wanted = tuple(offered) if self._record.tools is None else self._record.tools
        if unknown := [name for name in wanted if name not in offered]:
            raise UsageError(
                tr(
                    "The MCP server {name} has no tool {tool}. It has: {tools}.",
                    name=self.name,
                    tool=unknown[0],
                    tools=", ".join(offered),
                )
            )
        return [
            Tool(
                re.sub(r"[^A-Za-z0-9_-]", "_", self._record.prefix + name)[:64],
                offered[name].description or "",
                offered[name].input_schema,
                partial(self._call, client, name),
                owner=f"mcp:{self.name}",
            )
            for name in wanted
        ]

    async def _call(self, client: "Client", name: str, /, **arguments: Any) -> str:
        from mcp import MCPError

        if not self._session or self._session.done():
            raise ToolError(f"The MCP server {self.name} is closed.")
        if self._session.get_loop() is not asyncio.get_running_loop():
            raise ToolError("MCP tools need `await agent.run(...)`, in the event loop that connected.")
        try:
            result = await client.call_tool(name, arguments)
        except MCPError as error:
            raise ToolError(f"The MCP server {self.name} failed: {error}") from None
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolError(text)
        return text


def _text(block: Any) -> str:
    inner = getattr(block, "resource", block)
    if hasattr(inner, "text"):
        return str(inner.text)
    return f"[{block.type}: {getattr(inner, 'uri', 'left out')}]"


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
