"""Reading a folder that untrusted code has worked in back into a tree."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from hive import limits
from hive.i18n import english
from hive.storage.records import Changes
from hive.workspace.paths import UnsafePath, clean_relative, inside
from hive.workspace.trees import EXECUTABLE, FILE, LINK, SUBMODULE, Tree, folders_of


def snapshot(
    folder: Path, base: Tree, generated: Sequence[str], planned: Collection[str] = (), since: int = 0
) -> tuple[Tree, list[str]]:
    """The folder as a tree, and the reasons why any change was left out of it.

    Generated and ignored files are passed over, unless they are tracked or planned. So are tracked ones that
    have not been touched `since` that time, in nanoseconds, when the folder was laid out.
    """
    ignored = GitIgnoreSpec.from_lines([*_ignore_rules(base), *generated])
    changes: Changes = {path: None for path, entry in base.entries.items() if not entry.startswith(SUBMODULE)}
    refusals: list[str] = []
    changed = 0
    for path, status, touched in _walk(folder, ignored, {*base.entries, *planned}, base.submodules):
        changes.pop(path, None)
        if touched < since and path in base:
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
    root: Path, ignored: GitIgnoreSpec, kept: set[str], submodules: Collection[str]
) -> Iterator[tuple[str, os.stat_result, int]]:
    """Each file, with the last time at which it was changed or a folder around it was, as by a move."""
    kept_folders = folders_of(kept)
    pending = [("", 0)]
    while pending:
        prefix, moved = pending.pop()
        try:
            children = list(os.scandir(root / prefix))
        except OSError:
            continue
        for child in children:
            path = prefix + child.name
            if child.name.lower() == ".git" or path in submodules:
                continue
            if child.is_dir(follow_symlinks=False):
                if path in kept_folders or not ignored.match_file(path + "/"):
                    pending.append((path + "/", max(moved, child.stat(follow_symlinks=False).st_ctime_ns)))
            elif (child.is_symlink() or child.is_file()) and (path in kept or not ignored.match_file(path)):
                yield path, (status := child.stat(follow_symlinks=False)), max(moved, status.st_ctime_ns)
