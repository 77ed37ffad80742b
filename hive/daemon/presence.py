"""Which process is the daemon of a hive directory, if any."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from hive.errors import UsageError
from hive.i18n import tr
from hive.storage.files import write_json
from hive.storage.locks import hold, is_locked


class Presence(msgspec.Struct, frozen=True):
    pid: int
    test_mode: bool
    version: int = 1


class AlreadyRunning(UsageError):
    def __init__(self) -> None:
        super().__init__(tr("The daemon is already running. `hive stop` stops it."))


def daemon_dir(hive_dir: Path) -> Path:
    return hive_dir / "daemon"


def log_path(hive_dir: Path) -> Path:
    return daemon_dir(hive_dir) / "daemon.log"


def find_daemon(hive_dir: Path) -> Presence | None:
    try:
        with (daemon_dir(hive_dir) / "daemon.json").open("rb") as file:
            return msgspec.json.decode(file.read(), type=Presence) if is_locked(file) else None
    except FileNotFoundError:
        return None


@contextmanager
def sole_daemon(hive_dir: Path, *, test_mode: bool) -> Iterator[None]:
    """Be the daemon for the length of the block, or raise `AlreadyRunning`."""
    from filelock import FileLock, Timeout

    folder = daemon_dir(hive_dir)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        exclusion = FileLock(folder / "daemon.lock").acquire(blocking=False)
    except Timeout:
        raise AlreadyRunning from None
    # The record has a lock of its own, taken once it is written. So a locked record is never stale,
    # and a look at it cannot make a starting daemon believe that it has a rival.
    with exclusion:
        write_json(folder / "daemon.json", Presence(os.getpid(), test_mode), point="daemon")
        with hold(folder / "daemon.json"):
            yield
