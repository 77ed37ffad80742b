"""The Dask task: it holds one of a worker's slots, and joins a process of its own to an orchestrator's line."""

import asyncio
import socket
import subprocess
import sys

from distributed import get_worker

from hive.cluster.relay import bridge, dial

_SECONDS_TO_TIDY = 10


def host_attempt(token: str, lease: float) -> None:
    """Dask cannot stop a thread. A process ends by itself when its socket closes, even if the worker is killed."""
    worker = get_worker()

    async def host() -> subprocess.Popen[bytes] | None:
        try:
            comm = await dial(
                worker.scheduler.address, worker.connection_args, token, opens=False, lease=lease
            )
        except OSError:
            return None  # superseded, or the orchestrator has gone
        near, far = socket.socketpair()
        with far:
            arguments = map(str, (far.fileno(), worker.address, worker.name))
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "hive.cluster.guest", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[far.fileno()],
                start_new_session=True,
            )
        await bridge(comm, near, lease)
        return process

    if process := asyncio.run(host()):
        try:
            process.wait(_SECONDS_TO_TIDY)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
