"""Reading a folder that untrusted code has worked in back into a tree."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from hive import limits
from hive.i18n import english
from hive.storage.records import Changes
from hive.workspace.paths import UnsafePath, clean_relative, inside
from hive.workspace.trees import EXECUTABLE, FILE, LINK, SUBMODULE, Tree, folders_of


def snapshot(
    folder: Path,
    base: Tree,
    generated: Sequence[str],
    planned: Collection[str] = (),
    since: int = 0,
    only: Collection[str] | None = None,
) -> tuple[Tree, list[str]]:
    """The folder as a tree, and the reasons why any change was left out of it.

    Generated and ignored files are passed over, unless they are tracked or planned. So are tracked ones that
    have not been touched `since` that time, in nanoseconds, when the folder was laid out. A caller that knows
    where changes can be names `only` those files and folders.
    """
    is_passed_over = passed_over(base, generated, planned)
    inner = tuple(f"{path}/" for path in only or () if path in base.folders)
    tracked = base.entries if only is None else [path for path in only if path in base]
    tracked = [*tracked, *(path for path in base.entries if path.startswith(inner))] if inner else tracked
    changes: Changes = {path: None for path in tracked if not base.entries[path].startswith(SUBMODULE)}
    refusals: list[str] = []
    changed = 0
    for path, status, touched in _walk(folder, [""] if only is None else sorted(only), is_passed_over):
        changes.pop(path, None)
        if touched < since and path in base and only is None:
            continue
        is_link = stat.S_ISLNK(status.st_mode)
        mode = LINK if is_link else EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE
        try:
            if status.st_size > limits.FILE_BYTES and path not in base:
                raise UnsafePath(english("it is larger than {count} bytes", count=limits.FILE_BYTES))
            content = os.fsencode((folder / path).readlink()) if is_link else (folder / path).read_bytes()
            if base.entries.get(path) == f"{mode} {_blob_id(content)}":
                continue
            if len(content) > limits.FILE_BYTES:
                raise UnsafePath(english("it is larger than {count} bytes", count=limits.FILE_BYTES))
            if is_link or path not in base:  # a tracked file may have any name
                if clean_relative(path) != path or (is_link and content.startswith(b"/")):
                    raise UnsafePath(english("its name or target is not a plain relative path"))
                inside(folder, path)
        except (UnsafePath, PermissionError) as error:
            refusals.append(english("{path!a} was refused: {why}", path=path, why=error))
            continue
        changed += 1
        if changed > limits.CHANGED_FILES:
            return base, [english("More than {count} files were changed.", count=limits.CHANGED_FILES)]
        changes[path] = base.store.store(content, mode)
    return base.overlay(changes), refusals


def passed_over(
    base: Tree, generated: Sequence[str], planned: Collection[str]
) -> Callable[[str, bool], bool]:
    """Says of a path, and whether it is a folder, if it is no part of the work."""
    ignored, planned_folders = _ignored(base, tuple(generated)), folders_of(planned)

    def is_passed_over(path: str, is_folder: bool) -> bool:
        if ".git" in path.lower().split("/") or path in base.submodules:
            return True
        if is_folder:
            return not (path in base.folders or path in planned_folders) and ignored.match_file(f"{path}/")
        return not (path in base or path in planned) and ignored.match_file(path)

    return is_passed_over


@lru_cache(maxsize=8)
def _ignored(tree: Tree, generated: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([*_ignore_rules(tree), *generated])


def _ignore_rules(tree: Tree) -> Iterator[str]:
    """The rules of every .gitignore, as seen from the root."""
    for path, text in tree.texts(path for path in tree.entries if path.rpartition("/")[2] == ".gitignore"):
        folder = path.removesuffix(".gitignore")
        for line in filter(None, (line.strip() for line in text.splitlines() if not line.startswith("#"))):
            sign, rule = ("!", line[1:]) if line.startswith("!") else ("", line)
            is_anchored = "/" in rule.rstrip("/")
            yield f"{sign}/{folder}{rule.lstrip('/') if is_anchored else '**/' + rule}"


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def _walk(
    root: Path, starts: Sequence[str], is_passed_over: Callable[[str, bool], bool]
) -> Iterator[tuple[str, os.stat_result, int]]:
    """Each file, with the last time at which it was changed or a folder around it was, as by a move."""
    real = os.path.realpath(root)
    # A start whose folder has become a link is not in the tree, wherever the link leads.
    folders = {path: os.path.join(real, os.path.dirname(path)).rstrip("/") for path in starts}  # noqa: PTH118, PTH120
    pending, seen = (
        [(path, 0) for path in starts if os.path.realpath(folders[path]) == folders[path]],
        set[str](),
    )
    while pending:
        path, moved = pending.pop()
        try:
            status = os.lstat(f"{real}/{path}")
            is_folder, touched = stat.S_ISDIR(status.st_mode), max(moved, status.st_ctime_ns if path else 0)
            if path in seen or (path and is_passed_over(path, is_folder)):
                continue
            names = os.listdir(f"{real}/{path}") if is_folder else []  # noqa: PTH208
        except OSError:
            continue
        seen.add(path)
        pending += ((f"{path}/{name}".lstrip("/"), touched) for name in names)
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield path, status, touched
