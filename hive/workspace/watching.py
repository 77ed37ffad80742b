"""Learning from the kernel which paths a command has touched, so that nobody has to look at all the others."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


class Watcher:
    """Where inotify is not to be had, or loses events, it says so, and the caller reads the whole folder."""

    def __init__(self, root: Path, is_passed_over: Callable[[str, bool], bool]) -> None:
        self._root, self._is_passed_over = root, is_passed_over
        self._folders: dict[int, str] = {}
        self._inotify = None
        if sys.platform == "linux":
            from inotify_simple import INotify

            with suppress(OSError):
                self._inotify = INotify()
            self._watch("")

    def touched(self) -> set[str] | None:
        """The files and folders that may have changed since the last call. None stands for any."""
        if not self._inotify:
            return None
        from inotify_simple import flags

        paths, folders = set[str](), set[str]()
        for event in self._inotify.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                self.close()
                return None
            if event.name and event.wd in self._folders:
                path = f"{self._folders[event.wd]}/{event.name}".lstrip("/")
                (folders if event.mask & flags.ISDIR else paths).add(path)
        for folder in folders:
            self._watch(folder)
        return paths | folders if self._inotify else None

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify = None

    def _watch(self, start: str) -> None:
        from inotify_simple import flags

        changes = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.ATTRIB
        mask = changes | flags.MODIFY | flags.CLOSE_WRITE | flags.ONLYDIR | flags.DONT_FOLLOW
        pending = [start]
        while pending and self._inotify:
            if (folder := pending.pop()) and self._is_passed_over(folder, True):
                continue
            try:
                self._folders[self._inotify.add_watch(self._root / folder, mask)] = folder
                inner = [
                    each.name
                    for each in os.scandir(self._root / folder)
                    if each.is_dir(follow_symlinks=False)
                ]
                pending += (f"{folder}/{name}".lstrip("/") for name in inner)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # such as the system's limit on watches
                self.close()
