"""A build's versions of the project, as immutable git trees.

The store has no branches and no shared index, so parallel tasks never meet at a git lock, and a kill
leaves none behind.
"""

import io
import os
import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

from hive.storage.faults import fault_point
from hive.storage.files import empty_folder, remove_tree
from hive.storage.records import Changes
from hive.workspace.git import git, git_bytes

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
_MOST_LINKS = 20


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder on the way to these paths."""
    folders = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


class TreeStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tree = lru_cache(maxsize=32)(lambda sha: Tree(self, sha))
        self.blob = lru_cache(maxsize=256)(lambda sha: git_bytes(folder, "cat-file", "blob", sha))
        self.store = lru_cache(maxsize=16)(self._store)  # every attempt stores the same scaffold
        self.edited = lru_cache(maxsize=32)(self._edited)  # an attempt builds the same tree several times

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        git(self.folder, "init", "--quiet", "--bare", "--template=", "--object-format=sha1")
        (self.folder / "info").mkdir(exist_ok=True)
        # Files are stored byte for byte, whatever a project's .gitattributes asks for.
        (self.folder / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")

    def object_folders(self) -> list[Path]:
        """Its own, and those that it borrows from."""
        own = self.folder / "objects"
        borrowed = own / "info/alternates"
        return [own, *map(Path, borrowed.read_text().splitlines() if borrowed.exists() else ())]

    def _store(self, content: bytes | str, mode: str = FILE) -> str:
        data = content.encode() if isinstance(content, str) else content
        return f"{mode} {git(self.folder, 'hash-object', '-w', '--stdin', stdin=data)}"

    def commit(
        self, tree: "Tree", parent: str, message: str, identity: Mapping[str, str] | None = None
    ) -> str:
        """`identity` holds git's variables for the author and the committer."""
        parents = ("-p", parent) if parent else ()
        stdin = message.encode(errors="replace")
        return git(self.folder, "commit-tree", tree.sha, *parents, stdin=stdin, env=identity)

    def merged(self, base: str, one: str, other: str) -> str:
        """Of three entries of one file. Where both sides add lines in one place, both are kept."""
        with tempfile.TemporaryDirectory(prefix="index-", dir=self.folder) as folder:
            paths = [Path(folder, name) for name in ("one", "base", "other")]
            for path, entry in zip(paths, (one, base, other), strict=True):
                path.write_bytes(self.blob(entry.split()[1]))
            return self.store(git_bytes(self.folder, "merge-file", "--union", "-p", *paths), one.split()[0])

    def tree_of(self, commit: str) -> "Tree":
        return self.tree(git(self.folder, "rev-parse", f"{commit}^{{tree}}") if commit else EMPTY_TREE)

    def fetch(self, repository: Path, commit: str) -> None:
        """Copy one commit in, without its history."""
        objects = git_bytes(repository, "rev-list", "--objects", "--no-walk", commit, as_user=True)
        pack = git_bytes(repository, "pack-objects", "--quiet", "--stdout", stdin=objects, as_user=True)
        git(self.folder, "index-pack", "--stdin", stdin=pack)

    def export(self, head: str, since: str, repository: Path) -> None:
        """Copy the commits after `since` into another repository, touching none of its references."""
        objects, commit = [], head
        while commit and commit != since:
            text = git(self.folder, "cat-file", "commit", commit)
            tree, header = text.removeprefix("tree ").split("\n")[:2]
            parent = header.removeprefix("parent ") if header.startswith("parent ") else ""
            new = git(self.folder, "diff-tree", "-r", "-t", "--no-renames", parent or EMPTY_TREE, tree)
            entries = [line.split() for line in new.splitlines()]
            objects += [commit, tree, *(e[3] for e in entries if e[4] != "D" and e[1] != SUBMODULE)]
            commit = parent
        listing = "".join(f"{sha}\n" for sha in dict.fromkeys(objects)).encode()
        pack = git_bytes(self.folder, "pack-objects", "--quiet", "--stdout", stdin=listing)
        git(repository, "index-pack", "--stdin", stdin=pack, as_user=True)

    @contextmanager
    def index_of(self, tree: "Tree") -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory(prefix="index-", dir=self.folder) as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            if tree.sha != EMPTY_TREE:
                git(self.folder, "read-tree", tree.sha, env=env)
            yield env

    def _edited(self, sha: str, index_lines: bytes) -> str:
        with self.index_of(self.tree(sha)) as env:
            git(self.folder, "update-index", "--replace", "-z", "--index-info", stdin=index_lines, env=env)
            fault_point("tree.before")
            sha = git(self.folder, "write-tree", env=env)
        fault_point("tree.after")
        return sha

    def sweep(self) -> None:
        """Remove what a killed process was in the middle of writing."""
        for leftover in self.folder.glob("index-*"):
            remove_tree(leftover)
        for leftover in self.folder.glob("objects/*/tmp_*"):
            leftover.unlink(missing_ok=True)


class Tree:
    def __init__(self, store: TreeStore, sha: str) -> None:
        self.store = store
        self.sha = sha

    @cached_property
    def entries(self) -> dict[str, str]:
        if self.sha == EMPTY_TREE:
            return {}
        entries = {}
        for line in git_bytes(self.store.folder, "ls-tree", "-r", "-z", self.sha).split(b"\0")[:-1]:
            header, _, path = line.partition(b"\t")
            mode, _, sha = header.decode().split()
            entries[os.fsdecode(path)] = f"{mode} {sha}"
        return entries

    @cached_property
    def submodules(self) -> dict[str, str]:
        """Each one's commit, by its path."""
        return {path: entry.split()[1] for path, entry in self.entries.items() if entry.startswith(SUBMODULE)}

    def subtree(self, folder: str) -> "Tree":
        if not folder:
            return self
        listed = git(self.store.folder, "ls-tree", "-d", self.sha, "--", folder).split()
        return self.store.tree(listed[2] if listed and listed[1] == "tree" else EMPTY_TREE)

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    @cached_property
    def folders(self) -> set[str]:
        return folders_of(self.entries)

    def content(self, path: str) -> bytes | None:
        """None where there is no such file. A link is none."""
        mode, _, sha = self.entries.get(path, "").partition(" ")
        return self.store.blob(sha) if mode in (FILE, EXECUTABLE) else None

    def text(self, path: str) -> str:
        """A file's text, or "" where there is no such file."""
        return (self.content(path) or b"").decode("utf-8-sig", "replace")

    def resolved(self, path: str) -> str:
        """The path once every link on the way is followed. It starts with ".." or "/" if that leads outside."""
        for _ in range(_MOST_LINKS):
            names = path.split("/")
            starts = ("/".join(names[:count]) for count in range(1, len(names) + 1))
            if not (
                link := next((each for each in starts if self.entries.get(each, "").startswith(LINK)), "")
            ):
                return path
            target = os.fsdecode(self.store.blob(self.entries[link].split()[1]))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(link), target) + path[len(link) :])
        return ".."

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Many files' texts, a batch at a time, so that memory does not grow with the repository."""
        files = [path for path in paths if self.entries.get(path, "").startswith("100")]
        for first in range(0, len(files), 1000):
            batch = files[first : first + 1000]
            wanted = "".join(self.entries[path].split()[1] + "\n" for path in batch).encode()
            stream = io.BytesIO(git_bytes(self.store.folder, "cat-file", "--batch", stdin=wanted))
            for path in batch:
                size = int(stream.readline().split()[2])
                yield path, stream.read(size + 1)[:-1].decode("utf-8-sig", "replace")

    def overlay(self, changes: Changes) -> "Tree":
        changes = {path: entry for path, entry in changes.items() if self.entries.get(path) != entry}
        if not changes:
            return self
        removed = "0 " + "0" * 40
        lines = b"".join(os.fsencode(f"{entry or removed}\t{path}\0") for path, entry in changes.items())
        return self.store.tree(self.store.edited(self.sha, lines))

    def with_files(self, files: Mapping[str, str | bytes]) -> "Tree":
        """Each file keeps its mode. `repo.editor` is for text that only changes part of one."""
        modes = {path: EXECUTABLE for path in files if self.entries.get(path, "").startswith(EXECUTABLE)}
        return self.overlay({path: self.store.store(files[path], modes.get(path, FILE)) for path in files})

    def changes_since(self, base: "Tree") -> Changes:
        paths = sorted({path for path, _ in self.entries.items() ^ base.entries.items()})
        return {path: self.entries.get(path) for path in paths}

    def diff_since(self, base: "Tree", paths: Iterable[str] = ()) -> str:
        return git(self.store.folder, "diff-tree", "-p", "-M", base.sha, self.sha, "--", *paths)

    def changed_lines(self, base: "Tree", paths: Iterable[str]) -> dict[str, set[int]]:
        """By file: the numbers of the lines that are new or changed, and not blank."""
        changed = {}
        for path, text in self.texts(paths):
            diff = git(self.store.folder, "diff-tree", "-p", "-U0", base.sha, self.sha, "--", path)
            hunks = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
            written = {number for number, line in enumerate(text.split("\n"), 1) if line.strip()}
            if lines := written & {int(at) + n for at, count in hunks for n in range(int(count or 1))}:
                changed[path] = lines
        return changed

    def checkout(self, folder: Path) -> None:
        """Make `folder` hold exactly this tree. The folder itself stays, as a server may be running in it."""
        folder.mkdir(parents=True, exist_ok=True)
        empty_folder(folder)
        if self.sha != EMPTY_TREE:
            command = (f"--work-tree={folder}", "read-tree", "--reset", "-u", self.sha)
            with self.store.index_of(self.store.tree(EMPTY_TREE)) as env:
                git(self.store.folder, *command, env=env)
