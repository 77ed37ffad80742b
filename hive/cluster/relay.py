"""Lines through the scheduler, each joining an orchestrator to the process of one attempt.

Both ends dial the scheduler, so an orchestrator needs no open port. A line's token admits one worker, once.
That is the fence: when Dask runs a task a second time, as it does after losing a worker, the second run finds
no line and does nothing. Either end's death closes the line at once, and its silence does so after a lease.
"""

import asyncio
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Scheduler
from distributed.comm import Comm, connect

_OPERATION = "hive_line"
_CHUNK = 1 << 18
_HEARTBEAT = b""
_BEATS_PER_LEASE = 5


@dataclass
class _Line:
    orchestrator: Comm
    worker: Comm | None = None


def add_relay(scheduler: Scheduler) -> None:
    waiting: dict[str, _Line] = {}

    async def carry(comm: Comm, token: str, opens: bool) -> None:
        line = waiting.setdefault(token, _Line(comm)) if opens else waiting.pop(token, None)
        try:
            with suppress(OSError):
                if line is None:
                    return
                await comm.write(_HEARTBEAT)
                if not opens:
                    line.worker = comm
                while True:
                    data = await comm.read()
                    # Until a worker joins, the orchestrator hears its own heartbeats.
                    await ((line.worker or comm) if opens else line.orchestrator).write(data)
        finally:
            waiting.pop(token, None)
            for end in (line.orchestrator, line.worker, comm) if line else (comm,):
                if end:
                    end.abort()

    scheduler.handlers[_OPERATION] = carry


async def dial(address: str, security: dict[str, Any], token: str, *, opens: bool, lease: float) -> Comm:
    """Open a line, or join one. Raises OSError if there is none to join."""
    comm: Comm = await connect(address, timeout=lease, **security)
    try:
        await comm.write({"op": _OPERATION, "token": token, "opens": opens, "reply": False})
        await asyncio.wait_for(comm.read(), lease)
    except BaseException:
        comm.abort()
        raise
    return comm


async def bridge(comm: Comm, local: socket.socket, lease: float) -> None:
    """Copy bytes both ways until either side closes, or the far one falls silent. Then close both."""
    loop = asyncio.get_running_loop()
    local.setblocking(False)

    async def inward() -> None:
        while True:
            async with asyncio.timeout(lease):
                data = await comm.read()
            await loop.sock_sendall(local, data)

    async def outward() -> None:
        while data := await loop.sock_recv(local, _CHUNK):
            await comm.write(data)

    async def beat() -> None:
        while True:
            await asyncio.sleep(lease / _BEATS_PER_LEASE)
            await comm.write(_HEARTBEAT)

    tasks = [asyncio.ensure_future(each()) for each in (inward, outward, beat)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        comm.abort()
        await asyncio.gather(*tasks, return_exceptions=True)
        local.close()
