"""A folder that is brought to any tree by changing only what differs, and keeps what a set-up made in it."""

import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from hive.storage.files import remove_tree, write_atomic
from hive.storage.records import RepositoryInfo
from hive.workspace.git import git
from hive.workspace.trees import EMPTY_TREE, Tree

_FOLDER, _UNWATCHED = 0, -1  # in place of a file's change time
_SIGNATURE = "HIVE <hive@localhost> {time} +0000"
_EPOCH = 1_700_000_000
_BARRIERS = {
    "pyproject.toml": "[tool.uv]\n[tool.pytest.ini_options]\n[tool.ruff]\n",
    "package.json": "{}\n",
    ".editorconfig": "root = true\n",
}
_SOUGHT_ABOVE = (*_BARRIERS, "uv.toml", "pytest.ini", "tox.ini", "setup.cfg", "ruff.toml")


class WorkTree:
    """Commands may write in `folder`. The records beside it are out of their reach."""

    def __init__(self, root: Path, repository: RepositoryInfo) -> None:
        self.root, self.folder, self._repository = root, root / "tree", repository
        self._index, self._record = root / "index", root / "products"
        self.laid_out, self._tree = 0, ""  # when, by the file system's clock, and to what
        self._products: dict[str, int] = {}
        with suppress(OSError, msgspec.DecodeError):
            names = msgspec.msgpack.decode(self._record.read_bytes(), type=dict[bytes, int])
            self._products = {os.fsdecode(name): stamp for name, stamp in names.items()}

    def lay_out(self, tree: Tree) -> bool:
        """Hold this tree and the set-up's products, and nothing else. False if a product was lost or changed."""
        tree = with_submodules(tree, self._repository)
        self.folder.mkdir(parents=True, exist_ok=True)
        intact = 0
        for path, entry in self._untracked(tree):
            if path not in self._products:
                remove_tree(Path(entry)) if entry.is_dir(follow_symlinks=False) else Path(entry).unlink()
            elif self._products[path] != _UNWATCHED:
                intact += self._products[path] == _stamp(entry)
        self._index.with_suffix(".lock").unlink(missing_ok=True)
        command = (f"--work-tree={self.folder}", "read-tree", "--reset", "-u", tree.sha)
        git(tree.store.folder, *command, env={"GIT_INDEX_FILE": str(self._index)})
        self.laid_out, self._tree = self._index.stat().st_ctime_ns, tree.sha
        return intact == sum(stamp != _UNWATCHED for stamp in self._products.values())

    def keep_products(self, tree: Tree, is_output: Callable[[str], bool]) -> None:
        """Whatever is here now beside the tree stays. An output may change without that counting as damage."""
        self._products = products = {}
        for path, entry in self._untracked(with_submodules(tree, self._repository)):
            is_outermost = path.rpartition("/")[0] not in products
            if path == ".git" or (is_outermost and entry.name == "__pycache__"):
                continue
            name = f"{path}/" if entry.is_dir(follow_symlinks=False) else path
            products[path] = _UNWATCHED if is_outermost and is_output(name) else _stamp(entry)
        names = {os.fsencode(path): stamp for path, stamp in products.items()}
        write_atomic(self._record, msgspec.msgpack.encode(names), point="environment")

    def make_repository(self, head: Tree) -> None:
        """A throwaway repository, for the tools that read a version from its tags. HIVE never reads it back."""
        place, head = self.folder / ".git", with_submodules(head, self._repository)
        remove_tree(place) if place.is_dir() and not place.is_symlink() else place.unlink(missing_ok=True)
        for name in ("objects/info", "refs"):
            (place / name).mkdir(parents=True)
        (place / "objects/info/alternates").write_bytes(
            os.fsencode(f"{head.store.folder.resolve()}/objects\n")
        )
        parent, references = "", dict[str, str]()
        for number, tag in enumerate([*self._repository.tags, ""]):
            who = _SIGNATURE.format(time=_EPOCH + number)
            text = f"tree {EMPTY_TREE if tag else head.sha}\n{parent}author {who}\ncommitter {who}\n\nStart\n"
            commit = _store(place, "commit", text)
            parent, annotation = (
                f"parent {commit}\n",
                f"object {commit}\ntype commit\ntag {tag}\ntagger {who}\n\n",
            )
            references |= {f"tags/{tag}": _store(place, "tag", annotation)} if tag else {"heads/main": commit}
        (place / "packed-refs").write_text(
            "".join(f"{sha} refs/{name}\n" for name, sha in references.items()), "utf-8"
        )
        (place / "HEAD").write_text("ref: refs/heads/main\n")
        shutil.copy2(self._index, place / "index")
        if head.sha != self._tree:
            git(
                head.store.folder,
                "read-tree",
                "-m",
                "-i",
                head.sha,
                env={"GIT_INDEX_FILE": str(place / "index")},
            )

    def barriers(self) -> list[Path]:
        """Tools look for settings in every folder above a project. Where they would find some, these end the search."""
        if not any(os.path.lexists(folder / name) for folder in self.root.parents for name in _SOUGHT_ABOVE):
            return []
        for name, text in _BARRIERS.items():
            (self.root / name).write_text(text)
        return [self.root / name for name in _BARRIERS]

    def _untracked(self, tree: Tree) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Parents first. It enters an untracked folder only if that is a watched product by then."""
        folders, pending = tree.folders, [""]
        while pending:
            prefix = pending.pop()
            if not os.access(place := f"{self.folder}/{prefix}", os.R_OK | os.W_OK | os.X_OK):
                Path(place).chmod(0o755)
            for entry in list(os.scandir(place)):
                path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                is_tracked = path in (folders if is_folder else tree.entries)
                if not is_tracked or path in self._products:
                    yield path, entry
                if is_folder and (is_tracked or self._products.get(path) == _FOLDER):
                    pending.append(f"{path}/")


def with_submodules(tree: Tree, repository: RepositoryInfo) -> Tree:
    """The tree with the submodules' files in it, as if they were its own."""
    for path, sha in repository.submodules.items():
        if sha and path in tree.submodules:
            inner = {f"{path}/{name}": entry for name, entry in tree.store.tree(sha).entries.items()}
            tree = tree.overlay({path: None, **inner})
    return tree


def _stamp(entry: os.DirEntry[str]) -> int:
    return _FOLDER if entry.is_dir(follow_symlinks=False) else entry.stat(follow_symlinks=False).st_ctime_ns


def _store(repository: Path, kind: str, text: str) -> str:
    """Write a loose object. Git would take a process for each, at every checkout."""
    content = b"%s %d\0%s" % (kind.encode(), len(text.encode()), text.encode())
    sha = hashlib.sha1(content, usedforsecurity=False).hexdigest()
    (repository / "objects" / sha[:2]).mkdir(exist_ok=True)
    (repository / "objects" / sha[:2] / sha[2:]).write_bytes(zlib.compress(content))
    return sha
