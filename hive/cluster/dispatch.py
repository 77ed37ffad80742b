"""The orchestrator's Dask client, behind blocking calls that each have a deadline."""

import asyncio
import logging
import secrets
import socket
import ssl
import threading
import warnings
from collections.abc import Collection, Coroutine, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from distributed import Client
from distributed.versions import VersionMismatchWarning

from hive.cluster.access import ClusterAccess
from hive.cluster.hosting import host_attempt
from hive.cluster.relay import bridge, dial
from hive.errors import Stopped
from hive.i18n import tr
from hive.text import one_line

T = TypeVar("T")
_SECONDS_TO_CONNECT = 10
_SECONDS_TO_CLOSE = 1


class Dispatcher:
    def __init__(self, access: ClusterAccess, lease: float) -> None:
        self._access, self._lease, self._security = access, lease, access.security()
        self._carrying: set[asyncio.Task[None]] = set()
        # Dask would log, with a traceback, each failure that is reported here in a sentence.
        for name in ("distributed", "distributed.client", "tornado"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        warnings.simplefilter("ignore", VersionMismatchWarning)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="cluster", daemon=True).start()
        self._client = self._ask(self._connect())

    def workers(self) -> dict[str, dict[str, Any]]:
        """What the scheduler knows of each worker, by its address."""

        async def identities() -> dict[str, dict[str, Any]]:
            return dict((await self._client.scheduler.identity(n_workers=-1))["workers"])

        return self._ask(identities())

    @contextmanager
    def line(self, label: str, among: Collection[str] | None) -> Iterator[Connection]:
        """A connection to the process that some worker will start. Closing it ends that process."""
        near, far = socket.socketpair()
        with Connection(near.detach()) as connection:
            self._ask(self._open(label, among, far))
            yield connection

    def close(self) -> None:
        async def close() -> None:
            self._cut_lines()
            await asyncio.gather(*self._carrying, return_exceptions=True)
            await self._client.close()

        with suppress(OSError):
            asyncio.run_coroutine_threadsafe(close(), self._loop).result(_SECONDS_TO_CLOSE)

    def hang_up(self) -> None:
        """End every attempt, without waiting for anything."""
        self._loop.call_soon_threadsafe(self._cut_lines)

    def _cut_lines(self) -> None:
        for task in self._carrying:
            task.cancel()

    async def _connect(self) -> Any:
        seconds = min(self._lease, _SECONDS_TO_CONNECT)
        client = await Client(
            self._access.address,
            security=self._security,
            timeout=seconds,
            asynchronous=True,
            set_as_default=False,
        )
        try:
            (await self._dial(secrets.token_hex(16))).abort()
        except TimeoutError:
            await client.close()
            raise Stopped(
                tr(
                    "The scheduler at {address} does not carry HIVE's work. Start it with `hive cluster scheduler`.",
                    address=self._access.address,
                )
            ) from None
        return client

    async def _dial(self, token: str) -> Any:
        arguments = self._security.get_connection_args("client")
        return await dial(self._access.address, arguments, token, opens=True, lease=self._lease)

    async def _open(self, label: str, among: Collection[str] | None, local: socket.socket) -> None:
        token = secrets.token_hex(16)
        try:
            comm = await self._dial(token)
            # A key of its own, or Dask would take this for the run that it replaces.
            key, workers = f"attempt-{label}-{token[:8]}", None if among is None else list(among)
            future = self._client.submit(
                host_attempt, token, self._lease, key=key, workers=workers, pure=False
            )
        except BaseException:
            local.close()
            raise

        async def carry() -> None:
            # The task ends first only if it never reached the line.
            tasks = [asyncio.ensure_future(each) for each in (bridge(comm, local, self._lease), future)]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                future.release()

        self._carrying.add(task := asyncio.ensure_future(carry()))
        task.add_done_callback(self._carrying.discard)

    def _ask(self, question: Coroutine[Any, Any, T]) -> T:
        bounded = asyncio.wait_for(question, self._lease + _SECONDS_TO_CONNECT)
        try:
            return asyncio.run_coroutine_threadsafe(bounded, self._loop).result()
        except Stopped:
            raise
        except Exception as error:  # a closed client raises errors of many kinds
            raise unreachable(self._access, error) from error


def unreachable(access: ClusterAccess, error: BaseException) -> Stopped:
    while cause := error.__cause__ or error.__context__:
        if isinstance(error, ssl.SSLError):
            break
        error = cause
    return Stopped(
        tr(
            "The scheduler at {address} cannot be reached ({why}). Check that it runs, and that one authority "
            "signed its certificate and this machine's. To build without it, clear cluster.scheduler in hive.json.",
            address=access.address,
            why=one_line(str(error), 200) or tr("no answer"),
        )
    )
