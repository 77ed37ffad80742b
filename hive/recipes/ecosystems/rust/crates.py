"""A Cargo workspace's packages, and which of their targets a file belongs to."""

import posixpath
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from hive.recipes.folders import Folder, strings, table, tables


@dataclass(frozen=True)
class Crate:
    root: Folder  # the workspace's
    path: str  # from there, and "." for the root's own package

    @property
    def manifest(self) -> dict[str, Any]:
        return self.root.toml(self.at("Cargo.toml"))

    @property
    def package(self) -> dict[str, Any]:
        return table(self.manifest, "package")

    @property
    def edition(self) -> str:
        given = self.package.get("edition", "2015")
        if isinstance(given, dict):
            given = table(self.root.toml("Cargo.toml"), "workspace", "package").get("edition")
        return given if isinstance(given, str) and re.fullmatch(r"\d{4}", given) else "2021"

    @property
    def finds_tests(self) -> bool:
        """Whether a file in tests/ is a target without being declared."""
        return self.package.get("autotests") is not False

    def at(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.path, name))

    def runs_for(self, file: str) -> list[tuple[tuple[str, ...], str]]:
        """Each run that the tests of this file need: Cargo's options, and a filter on the tests' names."""
        inner = posixpath.relpath(file, self.path)
        package = ("-p", str(self.package.get("name", "")))
        if target := self._test_target(inner):
            return [((*package, "--test", target), "")]
        library = table(self.manifest, "lib")
        has_library = bool(library) or self.at("src/lib.rs") in self.root
        is_rust, runs = inner.endswith(".rs"), []
        if is_rust and inner.startswith("src/") and "path" not in library and "bin" not in self.manifest:
            module = re.sub(r"(/mod)?\.rs$", "", inner.removeprefix("src/"))
            is_root = module in ("lib", "main") or module.startswith("bin/")
            options = (*package, *(["--lib"] if has_library else []), "--bins")
            runs.append((options, "" if is_root else module.replace("/", "::") + "::"))
        elif is_rust:
            runs.append(((*package, "--tests"), ""))
        if has_library and library.get("doctest") is not False and self._may_have_examples(file):
            runs.append(((*package, "--doc"), file if is_rust else posixpath.basename(file)))
        return runs

    def _may_have_examples(self, file: str) -> bool:
        return bool(re.search(r"```|~~~|doc *= *include|//[/!] {5}", self.root.text(file)))

    def _test_target(self, inner: str) -> str:
        """A name, or "*" for a module that any of them may include."""
        declared = {
            posixpath.normpath(str(each.get("path", f"tests/{each.get('name')}.rs"))): str(each.get("name"))
            for each in tables(self.manifest.get("test"))
        }
        if inner in declared:
            return declared[inner]
        if not (found := re.fullmatch(r"tests/([^/]+)(\.rs|/.*)", inner)):
            return ""
        is_target = found[2] == ".rs" or self.at(f"tests/{found[1]}/main.rs") in self.root
        return found[1] if is_target and self.finds_tests else "*"


def crates(root: Folder) -> list[Crate]:
    """The root's own package and the members, among which are those that one of them depends on by path."""
    manifest = root.toml("Cargo.toml")
    workspace = table(manifest, "workspace")
    patterns = [posixpath.normpath(each) for each in strings(workspace.get("members"))]
    excluded = tuple(f"{posixpath.normpath(each)}/" for each in strings(workspace.get("exclude")))
    others = [
        posixpath.dirname(path)
        for path in root.files
        if path.endswith("/Cargo.toml") and not path.startswith(excluded) and "workspace" in manifest
    ]
    paths = ["."] if "package" in manifest else []
    paths += [
        path
        for path in others
        if any(fnmatchcase(path, each) and path.count("/") == each.count("/") for each in patterns)
    ]
    for path in paths:  # which grows on the way
        crate = Crate(root, path)
        for kind in ("dependencies", "dev-dependencies", "build-dependencies"):
            for name, entry in table(crate.manifest, kind).items():
                shared = table(workspace, "dependencies", name) if table(entry).get("workspace") else {}
                place = crate.at(str(table(entry).get("path", ".")))
                place = posixpath.normpath(str(shared.get("path", place)))
                paths += [place] if place in others and place not in paths else []
    return [Crate(root, path) for path in paths]


def crate_of(root: Folder, file: str) -> Crate | None:
    """The nearest package around this file, which need not be a member."""
    place = posixpath.dirname(file)
    while place and f"{place}/Cargo.toml" not in root:
        place = posixpath.dirname(place)
    crate = Crate(root, place or ".")
    return crate if crate.package else None


def file_of(root: Folder, target: str, test: str) -> str:
    """The file of the innermost module in a test's name that has one, given its target's first file."""
    modules = test.split("::")[:-1]
    for depth in range(len(modules), 0, -1):
        stem = posixpath.join(posixpath.dirname(target), *modules[:depth])
        if found := root.first(f"{stem}.rs", f"{stem}/mod.rs"):
            return found
    return target
