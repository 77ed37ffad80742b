"""Carries connections out of one command's own network, for as long as the command runs.

The launcher listens at each opening, inside the command's network, and hands the sockets over. A socket
stays in the network where it was made, so HIVE accepts inside and connects outside, and the command gets
nothing but the bytes.
"""

import asyncio
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from hive.workspace.sandbox import web_proxy
from hive.workspace.sandbox.openings import Opening
from hive.workspace.sandbox.streams import Stream, connect, join

# Each takes two of HIVE's own descriptors. Further connections wait for their turn.
MAX_CONNECTIONS = 128
_LAST_BYTES_SECONDS = 0.05
_STOP_SECONDS = 2


@contextmanager
def relaying(openings: Sequence[Opening]) -> Iterator[int]:
    """Yields the descriptor on which the launcher sends a listening socket for each opening, in order."""
    near, far = socket.socketpair()
    thread = threading.Thread(target=_run, args=(near, openings), name="sandbox-relay", daemon=True)
    thread.start()
    try:
        yield far.fileno()
    finally:
        with far, suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)
        thread.join(_STOP_SECONDS)  # a name lookup cannot be cancelled


def _run(channel: socket.socket, openings: Sequence[Opening]) -> None:
    with channel, ExitStack() as cleanup:
        listeners = {}
        for opening in openings:
            # None comes for ::1 on a machine without IPv6, or from a launcher that has failed.
            for descriptor in socket.recv_fds(channel, 1, 1)[1]:
                listeners[opening] = cleanup.enter_context(socket.socket(fileno=descriptor))
        asyncio.run(_serve(channel, listeners))


async def _serve(channel: socket.socket, listeners: dict[Opening, socket.socket]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for opening, listener in listeners.items():
            listener.setblocking(False)
            tasks.create_task(_accept(listener, opening, tasks))
        channel.setblocking(False)
        await asyncio.get_running_loop().sock_recv(channel, 1)
        # What the command sent just before it ended is still on its way.
        await asyncio.sleep(_LAST_BYTES_SECONDS)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()


async def _accept(listener: socket.socket, opening: Opening, tasks: asyncio.TaskGroup) -> None:
    turns = asyncio.Semaphore(MAX_CONNECTIONS)
    while True:
        await turns.acquire()
        try:
            client, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError:  # out of descriptors, for the moment
            turns.release()
            await asyncio.sleep(0.1)
            continue

        def finish(_: object, client: socket.socket = client) -> None:
            client.close()
            turns.release()

        tasks.create_task(_carry(client, opening)).add_done_callback(finish)


async def _carry(client: socket.socket, opening: Opening) -> None:
    # The command sees a failure as a connection that closes, as it would on any network.
    with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        async with Stream(*await asyncio.open_connection(sock=client)) as inside:
            if not opening.host:
                await web_proxy.answer(inside)
                return
            async with await connect([opening.host], opening.port) as outside:
                await join(inside, outside)
