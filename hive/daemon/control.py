"""The daemon seen from outside: its status, and starting and stopping it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import msgspec

from hive.builds.queue import BuildQueue, QueueEntry
from hive.daemon.presence import AlreadyRunning, daemon_dir, find_daemon, log_path
from hive.errors import HiveError
from hive.i18n import tr
from hive.integrations.remote.account import Link, recorded_link
from hive.settings.load import load_settings
from hive.settings.paths import hermes_home, hive_home
from hive.text import one_line

PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.05


class DaemonStatus(msgspec.Struct, frozen=True):
    running: bool
    pid: int | None
    test_mode: bool
    log: str
    queue: list[QueueEntry]  # oldest first, ended builds included
    remote: Link | None = None  # None without a server


def daemon_status() -> DaemonStatus:
    home = hive_home()
    daemon = find_daemon(home)
    queue, server = BuildQueue(home), load_settings(lambda warning: None).remote.server
    return DaemonStatus(
        running=daemon is not None,
        pid=daemon.pid if daemon else None,
        test_mode=bool(daemon and daemon.test_mode),
        log=str(log_path(home)),
        queue=[msgspec.structs.replace(entry, state=queue.observe(entry)) for entry in queue.entries()],
        remote=((recorded_link(server) if daemon else None) or Link(server)) if server else None,
    )


def foreground_command(*, test_mode: bool = False) -> list[str]:
    return [sys.executable, "-m", "hive", "start", "--foreground", *(["--test-mode"] if test_mode else [])]


def start_in_background(*, test_mode: bool) -> int:
    """Start the daemon in a session of its own, and return its pid once it is up."""
    home = hive_home()
    if find_daemon(home):
        raise AlreadyRunning
    daemon_dir(home).mkdir(parents=True, exist_ok=True)
    with log_path(home).open("ab") as log:
        start = log.tell()
        process = subprocess.Popen(
            foreground_command(test_mode=test_mode),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=daemon_dir(home),
            env={**os.environ, "HERMES_HOME": str(hermes_home())},
            start_new_session=True,
        )
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if (daemon := find_daemon(home)) and daemon.pid == process.pid:
            return daemon.pid
        time.sleep(_POLL_SECONDS)
    process.kill()
    if find_daemon(home):
        raise AlreadyRunning
    with log_path(home).open(errors="replace") as written:
        written.seek(start)
        said = one_line(written.read().strip().rpartition("\n")[2].removeprefix("hive: "), 500)
    raise HiveError(tr("The daemon did not start. {reason} (Log: {log})", reason=said, log=log_path(home)))


def stop_daemon() -> int | None:
    """Ask the daemon to end and wait until it has. Returns its pid, or None if none was running."""
    home = hive_home()
    daemon = find_daemon(home)
    if daemon is None:
        return None
    # Killing it is safe, since it keeps nothing in memory alone.
    for request in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(daemon.pid, request)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if find_daemon(home) != daemon:
                return daemon.pid
            time.sleep(_POLL_SECONDS)
    raise HiveError(tr("The daemon (pid {pid}) does not end, even when killed.", pid=daemon.pid))
