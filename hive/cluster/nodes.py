"""Dask's scheduler and worker, set up as HIVE needs them: TLS, the relay, and no pages on any port."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

import dask.config
from distributed import Scheduler, Worker

from hive.cluster.access import ClusterAccess, access_to
from hive.cluster.dispatch import unreachable
from hive.cluster.relay import add_relay
from hive.errors import Stopped, UsageError
from hive.i18n import tr
from hive.settings.paths import cache_dir
from hive.settings.schema import Settings

Say = Callable[[str], None]
# Dask always opens an HTTP port, which has no TLS.
_NO_PAGES = {"distributed.scheduler.http.routes": (), "distributed.worker.http.routes": ()}
# Attempts run in other processes, so Dask's sampling of this one would only burn idle time.
_NO_PROFILING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
}
_PRIVATE_PORT = "127.0.0.1:0"


def run_scheduler(settings: Settings, say: Say) -> None:
    access = _prepared(settings, say)

    async def serve() -> None:
        scheduler = Scheduler(
            host=access.address,
            security=access.security(),
            dashboard=False,
            dashboard_address=_PRIVATE_PORT,
            worker_ttl=f"{settings.cluster.lease_seconds}s",
        )
        add_relay(scheduler)
        try:
            await scheduler
        except (OSError, RuntimeError) as error:
            raise UsageError(
                tr(
                    "The scheduler cannot listen at {address} ({why}). "
                    "cluster.scheduler must name a free port of this machine.",
                    address=access.address,
                    why=error.__cause__ or error,
                )
            ) from error
        say(tr("The scheduler is listening at {address}.", address=access.address))
        await _until_stopped(scheduler)

    asyncio.run(serve())


def run_worker(settings: Settings, slots: int, name: str | None, say: Say) -> None:
    from hive.cluster.guest import own_sandbox  # which loads the roles and gates

    access, sandbox = _prepared(settings, say), own_sandbox(settings)
    for caveat in sandbox.caveats if sandbox.name != "bubblewrap" else ():
        say(caveat)

    async def serve() -> None:
        try:
            worker = await Worker(
                access.address,
                security=access.security(),
                host=_own_address(access),
                protocol=access.protocol,
                name=name or f"{socket.gethostname()}-{os.getpid()}",
                nthreads=slots,
                memory_limit=0,  # the sandbox has the limits, and Dask would count only this process
                local_directory=str(cache_dir() / "dask"),
                dashboard=False,
                dashboard_address=_PRIVATE_PORT,
                death_timeout=settings.cluster.wait_seconds,
            )
        except (OSError, RuntimeError, ValueError) as error:
            raise unreachable(access, error) from error
        values = {"name": worker.name, "address": access.address, "slots": slots, "sandbox": sandbox.name}
        say(
            tr("Worker {name} has joined {address}. Attempts at once: {slots}; sandbox: {sandbox}.", **values)
        )
        await _until_stopped(worker)
        raise Stopped(tr("The scheduler has gone, or has given this worker up. Start the worker again."))

    asyncio.run(serve())


def _prepared(settings: Settings, say: Say) -> ClusterAccess:
    access = access_to(settings.cluster)
    if not access.files:
        say(
            tr(
                "Without TLS, any program on this machine can run code through the cluster, outside the sandbox."
            )
        )
    dask.config.set({**_NO_PAGES, **_NO_PROFILING})
    log = logging.getLogger("distributed")
    log.setLevel(logging.ERROR)
    for handler in log.handlers:
        handler.addFilter(_without_traceback)
    return access


def _without_traceback(record: logging.LogRecord) -> bool:
    """Log a lost connection in one line."""
    if record.exc_info and isinstance(record.exc_info[1], OSError):
        record.exc_info = None
    return True


def _own_address(access: ClusterAccess) -> str:
    """That of the interface which leads to the scheduler. Connecting a datagram socket sends nothing."""
    family, *_, target = socket.getaddrinfo(access.host, access.port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(target)
        host = str(probe.getsockname()[0])
    return f"[{host}]" if ":" in host else host


async def _until_stopped(node: Any) -> None:
    """A signal ends the process at once. Attempts are not waited for: they go on elsewhere."""
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    endings = [asyncio.ensure_future(each) for each in (signalled.wait(), node.finished())]
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    if signalled.is_set():
        os._exit(0)  # Dask would wait for its threads
