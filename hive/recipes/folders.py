"""One folder of a tree, as detection reads it. A file that does not parse reads as empty."""

import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from hive.recipes.globs import globs
from hive.settings import commented_json
from hive.workspace.trees import Tree

_CI_FILE = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml")


@dataclass(frozen=True)
class Folder:
    tree: Tree
    path: str = ""  # from the repository's root

    @cached_property
    def files(self) -> list[str]:
        """Every file below it, relative to it."""
        prefix = f"{self.path}/" if self.path else ""
        return [path[len(prefix) :] for path in self.tree.entries if path.startswith(prefix)]

    def __contains__(self, name: str) -> bool:
        return self.rooted(name) in self.tree

    def rooted(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.path, name))

    def first(self, *names: str) -> str:
        """The first of these files that is there, or ""."""
        return next((name for name in names if name in self), "")

    def glob(self, *patterns: str) -> list[str]:
        """The files that match these .gitignore patterns."""
        return list(globs(patterns).match_files(self.files))

    def text(self, name: str) -> str:
        return self.exact_text(name).replace("\r\n", "\n")

    def exact_text(self, name: str) -> str:
        """With its own line endings, for a file that is to be written back."""
        return self.tree.text(self.rooted(name))

    def texts(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each file's name and exact text, read in batches."""
        local = {self.rooted(name): name for name in names}
        return ((local[path], text) for path, text in self.tree.texts(local))

    def toml(self, name: str) -> dict[str, Any]:
        return _parsed(self.text(name), "toml")

    def json(self, name: str) -> dict[str, Any]:
        return _parsed(self.text(name), "json")

    def yaml(self, name: str) -> dict[str, Any]:
        return _parsed(self.text(name), "yaml")

    @property
    def parents(self) -> list["Folder"]:
        """The nearest first, and the repository's root last."""
        parent = Folder(self.tree, posixpath.dirname(self.path))
        return [parent, *parent.parents] if self.path else []

    @cached_property
    def ci(self) -> dict[str, str]:
        """The text of each file that configures the repository's CI, by its path from the root."""
        return dict(self.tree.texts(filter(_CI_FILE.fullmatch, self.tree.entries)))


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one where the document has something else there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[dict[str, Any]]:
    return [table(item) for item in value] if isinstance(value, list) else []


def strings(value: Any) -> list[str]:
    """The texts in a list. A text alone counts as a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


@lru_cache(maxsize=64)
def _parsed(text: str, kind: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if kind != "yaml":
            return table(tomllib.loads(text) if kind == "toml" else commented_json.parse(text.encode()))
        import yaml

        with suppress(yaml.YAMLError):
            return table(yaml.safe_load(text))
    return {}
