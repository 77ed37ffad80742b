"""The WebSocket on which a server offers its tasks. Its URL holds the token, and is never shown."""

import asyncio
import json
import logging
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import urlencode

from hive.i18n import tr
from hive.integrations.remote.account import is_loopback
from hive.integrations.remote.errors import Refused, RemoteError
from hive.integrations.remote.rest import AgentAPI, Json

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

PROTOCOL_VERSION = "0.9.19"  # a server knows the protocol's versions by those of its own client
_VERSION_REFUSED = 4003
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 60

# The library logs the URL, which a program that turns on debugging would otherwise write down.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


@asynccontextmanager
async def opened(api: AgentAPI, token: str) -> AsyncIterator["ClientConnection"]:
    """Whatever ends the connection is raised as a `RemoteError`."""
    from websockets.asyncio.client import connect
    from websockets.exceptions import ConnectionClosed, InvalidProxy, InvalidStatus, WebSocketException

    server, query = api.server_url, urlencode({"token": token, "sdk_version": PROTOCOL_VERSION})
    try:
        async with connect(
            f"ws{server.removeprefix('http')}/api/ws/backend?{query}",
            ssl=api.tls(),
            proxy=None if is_loopback(server) else True,
            logger=_SILENT,
            max_size=16_000_000,
            close_timeout=2,
        ) as socket:
            yield socket
    except ConnectionClosed as closed:
        if closed.rcvd and closed.rcvd.code == _VERSION_REFUSED:
            raise _too_old(server) from None
        raise RemoteError(tr("The connection to {server} was closed.", server=server)) from None
    except InvalidStatus as error:
        status = error.response.status_code
    except (WebSocketException, OSError, ValueError) as error:
        why = "" if isinstance(error, InvalidProxy) else str(error)  # which would quote its password
        raise api.unreachable(why or type(error).__name__) from None
    else:
        return
    if status in (401, 403):
        await api.get_me()  # a proxy may say the same, so the server is asked about the token
    raise api.unreachable(f"WebSocket: HTTP {status}")


async def stay_connected(
    api: AgentAPI,
    token: str,
    registration: Json,
    heartbeat_seconds: float,
    on_frame: Callable[[Json], Json | None],
    on_change: Callable[[RemoteError | None], None],
) -> NoReturn:
    """Ends only with `Refused`. What `on_frame` returns is sent back; `on_change` gets None once connected."""
    pause = _FIRST_PAUSE
    while True:
        began = time.monotonic()
        try:
            async with opened(api, token) as socket:
                own = {"type": "register", "platform": sys.platform, "sdk_version": PROTOCOL_VERSION}
                await socket.send(json.dumps(own | registration))
                on_change(None)
                async for frame in _frames(socket, heartbeat_seconds):
                    if frame.get("type") == "upgrade_required":
                        raise _too_old(api.server_url)
                    if answer := on_frame(frame):
                        await socket.send(json.dumps(answer))
        except Refused:
            raise
        except RemoteError as error:
            on_change(error)
        if time.monotonic() - began > _LONGEST_PAUSE:  # a server that hangs up at once is not hammered
            pause = _FIRST_PAUSE
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


async def _frames(socket: "ClientConnection", heartbeat_seconds: float) -> AsyncIterator[Json]:
    while True:
        due = time.monotonic() + heartbeat_seconds
        while (left := due - time.monotonic()) > 0:
            frame = None
            with suppress(TimeoutError, ValueError, RecursionError):
                async with asyncio.timeout(left):
                    frame = json.loads(await socket.recv())
            if isinstance(frame, dict):
                yield frame
        await socket.send(json.dumps({"type": "heartbeat"}))


def _too_old(server: str) -> Refused:
    return Refused(
        tr(
            "{server} no longer takes version {version} of its protocol. Run `hive upgrade`.",
            server=server,
            version=PROTOCOL_VERSION,
        ),
        426,
    )
