"""Locks as signs of life. The kernel drops one when its holder dies, which a pid file cannot promise."""

import fcntl
from pathlib import Path
from typing import IO, Any


def hold(path: Path) -> IO[bytes]:
    """Lock a file until the returned handle, and every inherited copy of it, is closed."""
    handle = path.open("ab")
    fcntl.flock(handle, fcntl.LOCK_EX)
    return handle


def is_locked(handle: IO[Any]) -> bool:
    try:
        fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def is_held(path: Path) -> bool:
    """Whether anyone holds this file through `hold` or `filelock.FileLock`."""
    try:
        with path.open("rb") as handle:
            return is_locked(handle)
    except FileNotFoundError:
        return False
