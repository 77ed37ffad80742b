"""Paths that a model wrote, kept inside the tree that it works in."""

import os
import posixpath
import re
import unicodedata
from pathlib import Path

from hive.i18n import english

MAX_LEVELS = 32
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1024

_DRIVE = re.compile(r"[A-Za-z]:")
# Controls, invisible formatting (which HFS+ ignores in a name), lone surrogates and line breaks.
_UNPRINTABLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


class UnsafePath(ValueError):
    """The message is for the model: it says what to write instead."""


def clean_relative(path: str) -> str:
    """The normal POSIX form of a relative path. Looks at the text only, never at the disk."""
    if len(path) > MAX_PATH_BYTES or len(path.encode(errors="replace")) > MAX_PATH_BYTES:
        raise UnsafePath(
            english("The path is longer than {count} bytes. Use a shorter one.", count=MAX_PATH_BYTES)
        )
    if any(unicodedata.category(character) in _UNPRINTABLE for character in path):
        raise UnsafePath(
            english("The path {path!r} holds a control character. Use printable characters only.", path=path)
        )
    names = _names(path)
    if not "".join(names).strip():
        raise UnsafePath(
            english("The path names no file. Give one relative to the project, such as src/app.py.")
        )
    if path.startswith(("/", "\\")) or names[0].startswith("~") or _DRIVE.match(names[0]):
        raise UnsafePath(
            english(
                "The path {path!r} is not relative. Give it from the project's folder: src/app.py.", path=path
            )
        )
    if ".." in names:
        raise UnsafePath(
            english(
                "The path {path!r} holds '..'. Give it from the project's folder, without '..'.", path=path
            )
        )
    if any(map(_is_git, names)):
        raise UnsafePath(
            english("The path {path!r} is inside .git, which is not part of the project.", path=path)
        )
    if names[0].startswith("-"):
        raise UnsafePath(
            english(
                "The path {path!r} starts with '-', which programs take for an option. Rename it.", path=path
            )
        )
    if len(names) > MAX_LEVELS:
        raise UnsafePath(
            english(
                "The path {path!r} is more than {count} levels deep. Use fewer folders.",
                path=path,
                count=MAX_LEVELS,
            )
        )
    if any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        raise UnsafePath(
            english(
                "A name in {path!r} is longer than {count} bytes. Use a shorter one.",
                path=path,
                count=MAX_NAME_BYTES,
            )
        )
    return posixpath.join(*names)


def inside(root: Path, path: str) -> Path:
    """`root / path`, provided that no symbolic link on the way leads out of `root` or into `.git`."""
    if path.startswith(".") and not _names(path):
        return root
    real_root = os.path.realpath(root)
    place = root
    # Each step is checked: a link that leaves and comes back would let a delete act outside.
    for name in clean_relative(path).split("/"):
        place = place / name
        real = Path(os.path.realpath(place))
        # realpath gives up at a loop, and leaves the links from there on unresolved.
        if not real.is_relative_to(real_root) or any(map(os.path.islink, (real, *real.parents))):
            raise UnsafePath(
                english("The path {path!r} follows a link that does not end inside the project.", path=path)
            )
        if any(map(_is_git, real.relative_to(real_root).parts)):
            raise UnsafePath(
                english(
                    "The path {path!r} follows a link into .git, which is not part of the project.", path=path
                )
            )
    return place


def _names(path: str) -> list[str]:
    return [name for name in path.replace("\\", "/").split("/") if name not in ("", ".")]


def _is_git(name: str) -> bool:
    """Includes the other spellings that git refuses to track."""
    return name.casefold().partition(":")[0].rstrip(". ") in (".git", "git~1")
