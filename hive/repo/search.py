"""Searching a tree by regular expression. git grep reads the store itself, so there is no checkout."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from hive.errors import HiveError
from hive.limits import FILE_BYTES
from hive.repo.content import is_file, sizes
from hive.repo.paths import Hidden, nothing_hidden, purpose_of
from hive.text import one_line
from hive.workspace.trees import Tree

SECONDS = 10.0
LONGEST_PATTERN = 2000
_MOST_PATHSPECS = 200  # git compares each of them with every file
_ORDER = ("source", "config", "test", "example", "docs", "changelog", "vendored")
_PREFIX = "(*ANYCRLF)"  # lets $ match in a file with Windows line ends
_TOO_SLOW = "That pattern takes too long. Avoid nested repeats such as (a+)+, or search a smaller path."


class SearchError(HiveError):
    """The pattern cannot be used. The message is for whoever wrote it."""


@dataclass(frozen=True)
class Match:
    path: str
    line: int
    column: int  # in characters, from 0
    text: str


def count_matches(
    tree: Tree, pattern: str, paths: Sequence[str], *, hidden: Hidden = nothing_hidden
) -> dict[str, int]:
    """How many lines match in each of these text files that has any. Source files come first."""
    if not pattern or len(pattern) > LONGEST_PATTERN or "\n" in pattern or "\0" in pattern:
        raise SearchError(
            f"A pattern is one line of 1 to {LONGEST_PATTERN} characters, and matches within a line."
        )
    files = [path for path in paths if is_file(tree, path)]
    secret = set(filter(hidden, files))
    wanted = set(files) - secret
    if not wanted:
        return {}
    if len(wanted) <= _MOST_PATHSPECS:
        pathspecs = [f":(literal){path}" for path in wanted]
    else:
        pathspecs = [f":(literal){os.path.commonpath(files) or '.'}"]
        pathspecs += [f":(exclude,literal){path}" for path in sorted(secret)]
    # "tree:path NUL count LF", where only NUL cannot be part of a path.
    fields = _grep(tree, pattern, pathspecs, "--count").split(b"\0")
    counts, name = {}, fields[0]
    for field in fields[1:]:
        count, _, following = field.partition(b"\n")
        if (path := os.fsdecode(name.partition(b":")[2])) in wanted:
            counts[path] = int(count)
        name = following
    return dict(sorted(counts.items(), key=lambda item: (_ORDER.index(purpose_of(item[0])), item[0])))


def page_of_matches(tree: Tree, pattern: str, counts: dict[str, int], offset: int, limit: int) -> list[Match]:
    """Only the files on the page are read again. One too large to load has line 0 for each of its matches."""
    wanted: dict[str, slice] = {}
    for path, count in counts.items():
        if offset < count and offset + limit > 0:
            wanted[path] = slice(max(offset, 0), min(offset + limit, count))
        offset -= count
    small = [path for path, size in sizes(tree, list(wanted)).items() if size <= FILE_BYTES]
    pathspecs = [f":(literal){path}" for path in small]
    output = _grep(tree, pattern, pathspecs, "--line-number", "--column") if small else b""
    matches = []
    for path, part in wanted.items():
        if path not in small:
            matches += [Match(path, 0, 0, "")] * (part.stop - part.start)
            continue
        rows = output.split(os.fsencode(f"{tree.sha}:{path}\0"), part.stop + 1)[1:]
        for row in rows[part]:
            line, column, text = row[: row.index(b"\n")].split(b"\0", 2)
            before = text[: int(column) - 1].decode(errors="replace")
            matches.append(Match(path, int(line), len(before), text.decode(errors="replace")))
    return matches


def _grep(tree: Tree, pattern: str, pathspecs: list[str], *options: str) -> bytes:
    """Not by hive.workspace.git, which lets every command finish: this one only reads, and needs a deadline."""
    expression = (_PREFIX + pattern).encode(errors="replace")
    command = ["git", f"--git-dir={tree.store.folder}", "grep", "--perl-regexp", "-I", "--null", *options]
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "LC_ALL": "C",
    }
    try:
        done = subprocess.run(
            [*command, "-e", expression, tree.sha, "--", *pathspecs],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SearchError(_TOO_SLOW) from None
    if done.returncode in (0, 1):
        return done.stdout
    complaint = done.stderr.decode(errors="replace")
    if "_match failed" in complaint:
        raise SearchError(_TOO_SLOW)
    if _PREFIX in complaint:
        reason = one_line(complaint.rpartition("': ")[2])
        raise SearchError(
            f"That is not a valid regex: {reason}. Put \\ before ( [ {{ * + ? . to match them as text."
        )
    raise SearchError(f"git could not search: {one_line(complaint, 300)}")
