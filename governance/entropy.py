"""Decides what on disk has gone stale, and removes it.

Three things are never touched: a delivered project, a running build, and a resumable build that was
not named.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

Kind = Literal["workspace", "environment", "downloads", "leftover"]
Reason = Literal["running", "resumable", "unreadable", "delivered", "busy", "failed"]

_DOOMED = ".removing-"


@dataclass(frozen=True)
class Item:
    kind: Kind
    path: Path
    state: str = ""  # a workspace's
    size: int = 0
    kept: Reason | None = None
    error: str = ""


@dataclass
class Sweep:
    """One cleanup. With `dry_run` it decides and measures in the same way, and removes nothing."""

    workspaces: Path
    cache: Path
    remove: Callable[[Path], None]
    read: Callable[[Path], tuple[str, str]]  # a build's state and project, each "" if it is not known
    dry_run: bool = False
    _links: Counter[tuple[int, int]] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        self._projects = [Path(found).resolve() for path in self.builds() if (found := self.read(path)[1])]

    def builds(self) -> list[Path]:
        return _folders(self.workspaces)

    def named(self, builds: Sequence[Path]) -> list[Item]:
        return [item for path in builds if (item := self._workspace(path, days=None))]

    def stale(self, workspace_days: float, environment_days: float) -> list[Item]:
        parents = (self.workspaces, self.cache, self.cache / "environments")
        leftovers = [path for parent in parents for path in _folders(parent, _DOOMED)]
        items = [self._discard("leftover", path) for path in leftovers]
        items += [item for path in self.builds() if (item := self._workspace(path, workspace_days))]

        environments = _folders(self.cache / "environments")
        old = [path for path in environments if _idle_days(path) >= environment_days]
        items += [self._cached("environment", path) for path in old]
        # Downloads serve to make environments, so they stay for as long as any environment is in use.
        downloads = self.cache / "downloads"
        unused = old == environments and downloads in _folders(self.cache)
        if unused and _idle_days(downloads, *_folders(downloads)) >= environment_days:
            items.append(self._cached("downloads", downloads))
        return items

    def _workspace(self, path: Path, days: float | None) -> Item | None:
        def is_recent() -> bool:
            checkpoint = path / "checkpoint.json"
            return days is not None and _idle_days(checkpoint if checkpoint.exists() else path) < days

        if is_recent():
            return None
        with _holding(path, create=not self.dry_run and (path / "checkpoint.json").exists()) as held:
            state = self.read(path)[0]  # read under the lock: a change request may just have begun
            if not held:
                return Item("workspace", path, state, kept="running")
            if days is not None and state != "DONE":
                return Item("workspace", path, state, kept="resumable" if state else "unreadable")
            return None if is_recent() else self._discard("workspace", path, state)

    def _cached(self, kind: Kind, path: Path) -> Item:
        return Item(kind, path, kept="busy") if running_builds(self.workspaces) else self._discard(kind, path)

    def _discard(self, kind: Kind, path: Path, state: str = "") -> Item:
        real = path.resolve()
        if any(project.is_relative_to(real) for project in self._projects):
            return Item(kind, path, state, kept="delivered")
        size = self._freed(path)
        if not self.dry_run:
            try:
                # Renamed first, so that a crash leaves no half of a build or of an environment in use.
                self.remove(path.rename(path.with_name(_DOOMED + os.urandom(6).hex())))
            except OSError as error:
                return Item(kind, path, state, kept="failed", error=error.strerror or str(error))
        return Item(kind, path, state, size)

    def _freed(self, folder: Path) -> int:
        """Installers hard-link their files, and a file's space comes back only with its last link."""
        total = 0
        for parent, _, names in os.walk(folder):
            for name in names:
                try:
                    status = Path(parent, name).lstat()
                except OSError:
                    continue
                self._links[status.st_dev, status.st_ino] += 1
                if self._links[status.st_dev, status.st_ino] >= status.st_nlink:
                    total += status.st_blocks * 512
        if not self.dry_run:
            self._links.clear()  # these links are about to go, and the others' counts with them
        return total


def running_builds(workspaces: Path) -> list[Path]:
    running = []
    for build in _folders(workspaces):
        with _holding(build, create=False) as held:
            running += [] if held else [build]
    return running


@contextmanager
def _holding(build: Path, create: bool) -> Iterator[bool]:
    """Hold a build's lock, or yield False if the build is running."""
    lock = FileLock(build / "lock", timeout=0)
    try:
        if create or (build / "lock").exists():
            lock.acquire()
    except (Timeout, OSError):
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def _folders(parent: Path, prefix: str = "") -> list[Path]:
    """Real folders only: a link leads to something that is not ours to remove."""
    paths = parent.glob(f"{prefix}*" if prefix else "[!.]*")
    return sorted(path for path in paths if path.is_dir() and not path.is_symlink())


def _idle_days(*paths: Path) -> float:
    try:
        return max(0, time.time() - max(path.stat().st_mtime for path in paths)) / 86_400
    except FileNotFoundError:
        return -1  # another cleanup took it
