"""A package.json, and the members of its workspace."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hive.recipes.folders import Folder, strings, table
from hive.recipes.globs import globs

MANIFEST = "package.json"
_SECTIONS = ("peerDependencies", "optionalDependencies", "dependencies", "devDependencies")


@dataclass(frozen=True)
class Package:
    folder: Folder
    place: str = "."  # as seen from the part

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return self.folder.json(MANIFEST)

    @cached_property
    def scripts(self) -> dict[str, str]:
        return {name: text for name, text in table(self.manifest, "scripts").items() if isinstance(text, str)}

    @cached_property
    def dependencies(self) -> set[str]:
        return {name for section in _SECTIONS for name in table(self.manifest, section)}

    @cached_property
    def members(self) -> list["Package"]:
        declared = self.manifest.get("workspaces")
        patterns = [
            *strings(table(declared).get("packages", declared)),
            *strings(self.folder.yaml("pnpm-workspace.yaml").get("packages")),
        ]
        rules = [
            f"{'!' * each.startswith('!')}/{posixpath.normpath(each.lstrip('!'))}/{MANIFEST}"
            for each in without_braces(patterns)
        ]
        manifests = (path for path in self.folder.files if path.endswith(f"/{MANIFEST}"))
        found = sorted(globs((*rules, "!**/node_modules/**")).match_files(manifests)) if rules else []
        return [self.at(posixpath.dirname(path)) for path in found]

    def at(self, path: str) -> "Package":
        rooted = self.folder.rooted(path)
        return Package(Folder(self.folder.tree, "" if rooted == "." else rooted), self.placed(path))

    def placed(self, path: str) -> str:
        """One of its paths, as seen from the part."""
        return posixpath.normpath(posixpath.join(self.place, path))

    def holds(self, path: str) -> bool:
        """Whether this is a tracked file or folder, and so nothing that a build makes."""
        path = posixpath.normpath(path)
        return path == "." or any(f"{file}/".startswith(f"{path}/") for file in self.folder.files)


def without_braces(patterns: Iterable[str]) -> list[str]:
    """`*.{js,ts}` and `*.@(js|ts)` as two patterns each."""
    found: list[str] = []
    pending = list(patterns)
    while pending and len(found) + len(pending) < 200:
        pattern = pending.pop(0)
        if choice := re.search(r"\{([^{}]*)\}|[@+]\(([^()]*)\)", pattern):
            before, after = pattern[: choice.start()], pattern[choice.end() :]
            pending[:0] = [before + each + after for each in re.split("[,|]", choice[1] or choice[2] or "")]
        elif "\\" not in pattern:
            found.append(pattern)
    return found
