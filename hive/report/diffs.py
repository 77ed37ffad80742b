"""Diffs as numbered lines. However large a change is, the page stays small enough to open."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from hive.text import printable
from hive.workspace.git import git_bytes
from hive.workspace.trees import TreeStore

PAGE_FILES = 500
PAGE_LINES = 20_000
PAGE_CHARACTERS = 2_000_000
FILE_LINES = 1_500
LINE_CHARACTERS = 1_000
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_NO_MODE = "000000"


class Line(NamedTuple):
    kind: str  # "add", "del", "same" or "hunk"
    number: int | None  # in the new file; for a deleted line, in the old one
    text: str


@dataclass
class FileDiff:
    path: str
    status: str  # git's letter: A, D, M or T
    added: int = 0
    removed: int = 0
    binary: bool = False
    mode: str = ""  # set where it is not that of a plain file, or has changed
    lines: list[Line] = field(default_factory=list)
    cut: bool = False


@dataclass
class Diff:
    base: str
    tree: str
    files: list[FileDiff]
    task: str = ""  # set where it is one task's work, not the whole version's
    listed: int = 0  # the first so many files are on the page

    @property
    def added(self) -> int:
        return sum(file.added for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed for file in self.files)

    @property
    def cut(self) -> bool:
        return self.listed < len(self.files) or any(file.cut for file in self.files)


class DiffReader:
    """All the diffs of one page draw on one allowance, in the order in which they are read."""

    def __init__(self, store: TreeStore) -> None:
        self._folder = store.folder
        self._files, self._lines, self._characters = PAGE_FILES, PAGE_LINES, PAGE_CHARACTERS

    def read(self, base: str, tree: str, task: str = "") -> Diff:
        files = sorted(self._changed(base, tree), key=lambda file: (_rank(file.path), file.path))
        diff = Diff(base, tree, files, task, min(len(files), self._files))
        self._files -= diff.listed
        # Short ones first, so that one generated giant does not crowd out the rest.
        for file in sorted(files[: diff.listed], key=lambda file: file.added + file.removed):
            if file.added or file.removed:
                self._fill(file, base, tree)
        return diff

    def _changed(self, base: str, tree: str) -> Iterator[FileDiff]:
        options = ("-r", "-z", "--no-renames", "--raw", "--numstat")
        parts = git_bytes(self._folder, "diff-tree", *options, base, tree).split(b"\0")[:-1]
        count = len(parts) // 3  # each file has a header and a path, and at the end its counts
        for at in range(count):
            old, new, _, _, status = parts[2 * at].decode().lstrip(":").split()
            added, removed, _ = parts[2 * count + at].split(b"\t", 2)
            file = FileDiff(os.fsdecode(parts[2 * at + 1]), status, binary=added == b"-")
            if not file.binary:
                file.added, file.removed = int(added), int(removed)
            if _NO_MODE not in (old, new) and old != new:
                file.mode = f"{old} → {new}"
            elif old == _NO_MODE and new != "100644":
                file.mode = new
            yield file

    def _fill(self, file: FileDiff, base: str, tree: str) -> None:
        room = min(self._lines, FILE_LINES)
        if room <= 0 or self._characters <= 0:
            file.cut = True
            return
        patch = git_bytes(self._folder, "diff-tree", "-p", "--no-renames", base, tree, "--", file.path)
        lines = _numbered(patch.decode(errors="replace"))
        for line in islice(lines, room):
            text = visible(line.text[:LINE_CHARACTERS].removesuffix("\r"))
            is_long = len(line.text) > LINE_CHARACTERS
            file.lines.append(line._replace(text=text + " …" * is_long))
            file.cut |= is_long
            self._lines -= 1
            self._characters -= len(text)
            if self._characters <= 0:
                break
        file.cut |= next(lines, None) is not None


def visible(text: str) -> str:
    """Characters that would hide or reorder code are spelt out: whoever reviews it has to see them."""
    if printable(text) == text:
        return text
    return "".join(printable(character) or f"⟨U+{ord(character):04X}⟩" for character in text)


def _numbered(patch: str) -> Iterator[Line]:
    old = new = 0
    in_hunk = False
    for found in re.finditer(r".+", patch):
        line = found[0]
        if hunk := _HUNK.match(line):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            if old:
                yield Line("hunk", None, line)
        elif line.startswith("diff --git"):
            in_hunk = False
        elif in_hunk and line[0] in "+- ":
            kind = {"+": "add", "-": "del", " ": "same"}[line[0]]
            yield Line(kind, old if kind == "del" else new, line[1:])
            old, new = old + (kind != "add"), new + (kind != "del")


def _rank(path: str) -> int:
    """Reading order: code, then tests, then documents and configuration."""
    if path.startswith(".") or path.endswith((".md", ".rst", ".txt", ".toml", ".json", ".lock")):
        return 2
    return int(bool(re.search(r"(^|[/._])(tests?|spec)[/._]", path)))
