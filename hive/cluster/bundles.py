"""Keeps two git stores in step: whatever a message names by its hash travels with it, as a bundle."""

import re

from hive.workspace.git import git, git_bytes
from hive.workspace.trees import EMPTY_TREE, TreeStore

_HASH = re.compile(rb"(?<![0-9a-f])[0-9a-f]{40}(?![0-9a-f])")
_SIGNATURE = "# v2 git bundle\n"
_MOST_LOOSE_OBJECTS = 100  # a pack for every tool call would slow the store down


class Courier:
    """One end of an exchange. Bundles must be unpacked in the order in which they were packed."""

    def __init__(self, store: TreeStore) -> None:
        self._store = store
        self._shared: set[str] = set()

    def pack(self, message: bytes) -> bytes:
        """The trees and files that the message names and the other end lacks, or b"" if there are none."""
        shared = self._shared.copy()
        if not (named := {found.decode() for found in _HASH.findall(message)} - shared - {EMPTY_TREE}):
            return b""
        listing = git(self._store.folder, "cat-file", "--batch-check", stdin=_lines(sorted(named)))
        heads = [line[:40] for line in listing.splitlines() if line.split()[1] in ("tree", "blob")]
        if not heads:
            return b""
        # `git bundle create` wants commits and references, and the store has neither for these.
        wanted = _lines([*heads, *(f"^{sha}" for sha in shared)])
        pack = git_bytes(self._store.folder, "pack-objects", "--revs", "--quiet", "--stdout", stdin=wanted)
        self._shared.update(heads)
        return _SIGNATURE.encode() + _lines([f"{sha} refs/hive/{sha}" for sha in heads]) + b"\n" + pack

    def unpack(self, bundle: bytes) -> None:
        if not bundle:
            return
        header, _, pack = bundle.partition(b"\n\n")
        is_small = int.from_bytes(pack[8:12]) <= _MOST_LOOSE_OBJECTS
        command = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin")
        git(self._store.folder, *command, stdin=pack)
        self._shared.update([line[:40] for line in header.decode().splitlines()[1:]])


def _lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
