"""Which of a Python environment's packages are there only for the tests and checks, and so not for a user."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hive.recipes.folders import Folder, strings, table
from hive.recipes.manifests import package_name
from hive.recipes.recipe import Part
from hive.workspace.trees import Tree

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_FOR_DEVELOPERS = re.compile(
    r"(?i)(?<![a-z])(dev(el(op(ment)?)?)?|test(s|ing)?|lint(ing)?|typing|docs?)(?![a-z])"
)
_REQUIREMENTS = re.compile(r"[\w-]*requirements([\w.-]*|/[\w.-]+)\.(txt|in)")
# Not parsed: any package that these name is taken to be needed.
_OTHER_MANIFESTS = ("setup.py", "setup.cfg", "Pipfile", "environment.yml", "environment.yaml")


def site_packages(installed: Path) -> Path | None:
    return next(installed.glob("lib/python*/site-packages"), None)


def dev_only_entries(packages: Path, tree: Tree, part: Part) -> set[str]:
    """The names in this site-packages folder, and in `bin` as "bin/NAME", that a plain install lacks."""
    from importlib.metadata import Distribution

    installed: dict[str, Distribution] = {
        canonicalize_name(info.name.partition("-")[0]): Distribution.at(info)
        for info in packages.glob("*.dist-info")
    }
    for_users, for_developers = _declared(tree.subtree(part.folder))
    tools = _with_dependencies(["pytest", *for_developers], installed)
    # What nothing here explains is the project itself, or comes from a manifest of another kind.
    needed = _with_dependencies([*for_users, *(installed.keys() - tools)], installed)
    dropped = {entry for name in tools - needed for entry in _entries(installed[name])}
    return dropped - {entry for name in needed for entry in _entries(installed[name])}


def _declared(tree: Tree) -> tuple[list[str], list[str]]:
    """The requirements for users, and those for developers."""
    document = Folder(tree).toml("pyproject.toml")
    poetry = table(document, "tool", "poetry")
    for_users = [*strings(table(document, "project").get("dependencies")), *table(poetry, "dependencies")]
    for_developers = [
        *(entry for group in table(document, "dependency-groups").values() for entry in strings(group)),
        *(name for group in table(poetry, "group").values() for name in table(group, "dependencies")),
        *table(poetry, "dev-dependencies"),
        *strings(table(document, "tool", "uv").get("dev-dependencies")),
    ]
    lists = {
        name: strings(each) for name, each in table(document, "project", "optional-dependencies").items()
    }
    for path, text in tree.texts(filter(_REQUIREMENTS.fullmatch, tree.entries)):
        lists[path] = [re.sub(r"(^|\s)#.*", "", line).strip("\\ ") for line in text.splitlines()]
    for name, entries in lists.items():
        (for_developers if _FOR_DEVELOPERS.search(name) else for_users).extend(entries)
    for _, text in tree.texts(_OTHER_MANIFESTS):
        for_users += re.findall(r"\w[\w.-]*(?:\[[\w, -]+\])?", text)
    return for_users, for_developers


def _with_dependencies(entries: Iterable[str], installed: Mapping[str, "Distribution"]) -> set[str]:
    seen, waiting = set[tuple[str, str]](), list(entries)
    while waiting:
        entry = waiting.pop()
        if (name := package_name(entry)) not in installed:
            continue
        extras = re.match(r"[\w.-]+\s*\[(.*?)\]", entry)
        for extra in ("", *map(str.strip, extras[1].split(",") if extras else ())):
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [each for each in installed[name].requires or () if _applies(each, extra)]
    return {name for name, _ in seen}


def _applies(entry: str, extra: str) -> bool:
    """The project's Python may not be HIVE's, so only a marker that names an extra is evaluated."""
    with suppress(InvalidRequirement):
        if (marker := Requirement(entry).marker) and "extra" in str(marker):
            named = re.findall(r'extra == "(.*?)"', str(marker))
            return canonicalize_name(extra) in map(canonicalize_name, named)
    return True


def _entries(distribution: "Distribution") -> set[str]:
    paths = (line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines())
    return {path.lstrip("./") if path.startswith("..") else path.partition("/")[0] for path in paths}
