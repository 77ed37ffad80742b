"""Folders that outlast a build: what was installed once, and checkouts that are already set up."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from hive.settings.paths import cache_dir
from hive.storage.files import remove_tree, write_atomic


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def downloads(name: str) -> Path:
    folder = cache_dir().resolve() / "downloads" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def installed_once(identity: str, install: Callable[[Path], None]) -> Path:
    """A folder that `install` has filled, at most once for all builds."""
    home = _home(identity)
    with FileLock(home / "lock"):
        if not is_whole(home, identity):
            (home / "ready").unlink(missing_ok=True)
            remove_tree(home / "installed")
            (home / "installed").mkdir()
            install(home / "installed")
            mark_whole(home, identity)
        os.utime(home)
    return home / "installed"


@contextmanager
def kept_checkout(pool: str, identity: str) -> Iterator[Path]:
    """A folder of the pool for this caller alone: one that is set up for this identity, if any is free."""
    homes = sorted(_home(f"{pool}-0").parent.glob(f"{pool}-*"))
    fitting = [home for home in homes if _recorded(home)[0] == identity]
    for home in (*fitting, *homes):
        if lock := _try_lock(home):
            break
    else:
        homes_to_come = (_home(f"{pool}-{number}") for number in count(len(homes)))
        home, lock = next((home, lock) for home in homes_to_come if (lock := _try_lock(home)))
    try:
        os.utime(home)
        yield home
    finally:
        lock.release()


def is_whole(home: Path, identity: str) -> bool:
    """Finished, and not thinned out since: programs that clean caches delete files one by one."""
    recorded, files = _recorded(home)
    return recorded == identity and _count_files(home / "installed") >= files


def mark_whole(home: Path, identity: str) -> None:
    os.sync()  # "ready" must not outlive the files in a power cut
    write_atomic(home / "ready", f"{identity} {_count_files(home / 'installed')}", point="environment")


def _home(name: str) -> Path:
    home = cache_dir().resolve() / "environments" / name
    home.mkdir(parents=True, exist_ok=True)
    return home


def _try_lock(home: Path) -> FileLock | None:
    with suppress(Timeout):
        (lock := FileLock(home / "lock", timeout=0, thread_local=False)).acquire()
        return lock
    return None


def _recorded(home: Path) -> tuple[str, int]:
    with suppress(OSError, ValueError):
        identity, files = (home / "ready").read_text().split()
        return identity, int(files)
    return "", 0


def _count_files(folder: Path) -> int:
    return sum(len(folders) + len(files) for _, folders, files in os.walk(folder))
