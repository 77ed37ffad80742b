"""Paths that a model wrote, kept inside the tree that it works in."""

import os
import posixpath
import re
import unicodedata
from pathlib import Path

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
        raise UnsafePath(f"The path is longer than {MAX_PATH_BYTES} bytes. Use a shorter one.")
    if any(unicodedata.category(character) in _UNPRINTABLE for character in path):
        raise UnsafePath(f"The path {path!r} holds a control character. Use printable characters only.")
    names = _names(path)
    if not "".join(names).strip():
        raise UnsafePath("The path names no file. Give one relative to the project, such as src/app.py.")
    if path.startswith(("/", "\\")) or names[0].startswith("~") or _DRIVE.match(names[0]):
        raise UnsafePath(f"The path {path!r} is not relative. Give it from the project's folder: src/app.py.")
    if ".." in names:
        raise UnsafePath(f"The path {path!r} holds '..'. Give it from the project's folder, without '..'.")
    if any(map(_is_git, names)):
        raise UnsafePath(f"The path {path!r} is inside .git, which is not part of the project.")
    if names[0].startswith("-"):
        raise UnsafePath(f"The path {path!r} starts with '-', which programs take for an option. Rename it.")
    if len(names) > MAX_LEVELS:
        raise UnsafePath(f"The path {path!r} is more than {MAX_LEVELS} levels deep. Use fewer folders.")
    if any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        raise UnsafePath(f"A name in {path!r} is longer than {MAX_NAME_BYTES} bytes. Use a shorter one.")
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
            raise UnsafePath(f"The path {path!r} follows a link that does not end inside the project.")
        if any(map(_is_git, real.relative_to(real_root).parts)):
            raise UnsafePath(f"The path {path!r} follows a link into .git, which is not part of the project.")
    return place


def _names(path: str) -> list[str]:
    return [name for name in path.replace("\\", "/").split("/") if name not in ("", ".")]


def _is_git(name: str) -> bool:
    """Includes the other spellings that git refuses to track."""
    return name.casefold().partition(":")[0].rstrip(". ") in (".git", "git~1")
