"""The ways to an MCP server: a child process, a process in the sandbox, or a URL."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from hive.tools.mcp.record import ServerRecord
from hive.tools.workbench import Workbench
from hive.workspace.sandbox import Policy, toolchain_paths

_LIFETIME_SECONDS = 7 * 24 * 3600
_SERVE = 'dir=$1; shift; exec "$@" <"$dir/in" >"$dir/out"'
_RELAY = 'exec 3<&0; /bin/cat <&3 >"$1/in" & exec /bin/cat "$1/out"'


def transport(record: ServerRecord, workbench: Workbench | None, log: TextIO) -> Any:
    if record.url and "sse" in (record.type.lower(), record.transport.lower()):
        return sse_client(record.url, record.headers, record.timeout, sse_read_timeout=_LIFETIME_SECONDS)
    if record.url:
        return _remote(record)
    if workbench:
        return _confined(record, workbench, log)
    child = StdioServerParameters(
        command=record.command, args=list(record.args), env=record.env, cwd=record.cwd
    )
    return stdio_client(child, errlog=log)


@asynccontextmanager
async def _remote(record: ServerRecord) -> AsyncIterator[Any]:
    async with (
        httpx2.AsyncClient(headers=record.headers, timeout=record.timeout) as http,
        streamable_http_client(record.url, http_client=http) as streams,
    ):
        yield streams


@asynccontextmanager
async def _confined(record: ServerRecord, workbench: Workbench, log: TextIO) -> AsyncIterator[Any]:
    """Run the server as any other confined command, so that it has the same limits and dies with HIVE.

    The client wants a child of its own, so it gets a relay, joined to the server by two named pipes.
    """
    program = shutil.which(record.command) or record.command
    cwd = (workbench.folder / (record.cwd or ".")).resolve(strict=True)
    with tempfile.TemporaryDirectory(prefix="hive-mcp-") as name:
        pipes = Path(name).resolve()
        os.mkfifo(pipes / "in")
        os.mkfifo(pipes / "out")
        base = workbench.policy or Policy(writable=(workbench.folder,))
        policy = replace(
            base,
            network=record.network,
            readable=(*base.readable, *toolchain_paths(program), *_folders(record.readable)),
            writable=(*base.writable, pipes, *_folders(record.writable)),
        )
        # The server is the user's program, not the project's, so its interpreter comes from the user's PATH.
        env = {**workbench.env, "PATH": os.environ.get("PATH", os.defpath), **record.env}
        workbench = Workbench(cwd, workbench.sandbox, policy, env)

        async def serve() -> None:
            argv = ["/bin/sh", "-c", _SERVE, "sh", str(pipes), program, *record.args]
            log.write((await workbench.run_async(argv, _LIFETIME_SECONDS)).stderr)

        server = asyncio.create_task(serve())
        try:
            relay = StdioServerParameters(command="/bin/sh", args=["-c", _RELAY, "sh", str(pipes)])
            async with stdio_client(relay, errlog=log) as streams:
                yield streams
        finally:
            await asyncio.wait([server], timeout=1)
            server.cancel()
            await asyncio.wait([server])
            if not server.cancelled():
                server.result()


def _folders(names: tuple[str, ...]) -> list[Path]:
    return [Path(name).expanduser().absolute() for name in names]
