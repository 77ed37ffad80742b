"""Finding a repository's parts, and the ways in which each might be set up, from its files alone."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hive.i18n import english
from hive.recipes.ecosystems import LANGUAGES, OTHER, ecosystem
from hive.recipes.folders import Folder
from hive.recipes.pre_commit import read_hooks
from hive.recipes.recipe import ASIDE, DETECTION, Part, Recipe, is_shown_only
from hive.recipes.service_detection import detect_services
from hive.workspace.trees import Tree

_LOOKS_LIKE_A_TEST = re.compile(
    r"(^|/)(test_[^/]+|[^/]+(_tests?|_spec|\.test|\.spec|Tests?|Spec))"
    r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|c|cc|cpp|swift|exs|dart|lua|sh|bats)$"
)
_DEEPEST = 3


@dataclass(frozen=True)
class Detected:
    """For each part, its candidates, the likeliest first."""

    tree: Tree
    candidates: list[list[Part]]
    has_manifest: bool

    def recipe(self, parts: Sequence[Part], unguarded: Sequence[str] = ()) -> Recipe:
        hooks = read_hooks(Folder(self.tree))
        # The hook has the version that the project pinned.
        pinned = {check.name for check in (*hooks.checks, *hooks.formatters)}
        parts = [
            replace(
                part,
                checks=tuple(check for check in part.checks if check.name not in pinned),
                formatters=tuple(check for check in part.formatters if check.name not in pinned),
            )
            for part in parts
        ]
        return Recipe(tuple(parts), hooks.checks, hooks.formatters, DETECTION, (*unguarded, *hooks.unguarded))


def detect(tree: Tree, focus: str = "", only: str = "") -> Detected:
    """With a `focus`, the parts in that folder, or the one around it. `only` names an ecosystem."""
    languages = [name for name in LANGUAGES if only in ("", name)]
    found = _without_members(tree, list(_marked(tree, focus, languages)))
    if focus:
        around = [(path, name) for path, name in found if not _is_within(path, focus) or path == focus]
        nearest = max((len(path) for path, _ in around), default=0)
        found = [each for each in found if each not in around or len(each[0]) == nearest]
    candidates = [each for path, name in found if (each := ecosystem(name).detect(Folder(tree, path)))]
    has_manifest, candidates = bool(candidates), _without_tooling(tree, candidates)
    if not any(each[0].has_tests(tree.entries) for each in candidates):
        candidates += _without_manifest(Folder(tree, focus), languages, [each[0] for each in candidates])
    candidates = [[_with_services(tree, part) for part in each] for each in candidates]
    return Detected(tree, candidates, has_manifest)


def unclaimed_tests(tree: Tree, recipe: Recipe, focus: str = "") -> list[str]:
    """Files that look like tests, in a language or a place that no part answers for."""

    def is_claimed(path: str) -> bool:
        return any(
            part.holds(path)
            and (part.is_weak or part.is_test(path) or path.endswith(ecosystem(part.ecosystem).suffixes))
            for part in recipe.parts
        )

    named = filter(re.compile(r"[tT]est|[sS]pec").search, tree.entries)
    looking = (path for path in named if _LOOKS_LIKE_A_TEST.search(path) and _is_within(path, focus))
    return [path for path in looking if not (is_claimed(path) or is_shown_only(path[len(focus) :]))]


def unclaimed_note(paths: Sequence[str]) -> str:
    return english(
        "No part of the recipe runs {path} ({count:d} such files in all).", path=paths[0], count=len(paths)
    )


def _marked(tree: Tree, focus: str, languages: Sequence[str]) -> Iterator[tuple[str, str]]:
    markers = {marker: name for name in languages for marker in ecosystem(name).markers}
    for path in tree.entries:
        folder, file = posixpath.split(path)
        if file in markers:
            inner = folder[len(focus) :].strip("/")
            is_inside = _is_within(folder, focus) and inner.count("/") < _DEEPEST and not ASIDE.search(inner)
            if is_inside or _is_within(focus, folder):
                yield folder, markers[file]


def _without_members(tree: Tree, marked: list[tuple[str, str]]) -> list[tuple[str, str]]:
    kept: list[tuple[str, str]] = []
    for path, name in sorted(set(marked), key=lambda each: (each[0], LANGUAGES.index(each[1]))):
        around = [(Folder(tree, other), kind) for other, kind in kept if _is_within(path, other)]
        if not any(
            name in ecosystem(kind).compiles(parent)
            or (kind == name and ecosystem(kind).covers(parent, Folder(tree, path)))
            for parent, kind in around
        ):
            kept.append((path, name))
    return kept


def _without_tooling(tree: Tree, candidates: list[list[Part]]) -> list[list[Part]]:
    """Drop manifests that serve only a tool: untested ones beside a tested part or inside one of their ecosystem,
    and those with no code of their own above other parts.
    """
    tested = [each[0] for each in candidates if each[0].has_tests(tree.entries)]

    def is_tooling(part: Part) -> bool:
        builds = any(check.name.endswith("build") for check in part.checks)  # a front end, say
        return part not in tested and any(
            (other.folder == part.folder and not builds)
            or (other.ecosystem == part.ecosystem and _is_within(part.folder, other.folder))
            for other in tested
        )

    def only_gathers(part: Part) -> bool:
        recipe = Recipe(tuple(each[0] for each in candidates))
        if not any(other != part and _is_within(other.folder, part.folder) for other in recipe.parts):
            return False
        suffixes = ecosystem(part.ecosystem).suffixes
        own = recipe.owned(part, (path for path in tree.entries if path.endswith(suffixes)))
        tests = [path for path in own if part.is_test(path) and not is_shown_only(part.local(path))]
        sources = [path for path in map(part.local, own) if "/" in path and not ASIDE.search(path)]
        return not (tests or sources)

    return [each for each in candidates if not (is_tooling(each[0]) or only_gathers(each[0]))]


def _without_manifest(folder: Folder, languages: Sequence[str], known: Sequence[Part]) -> list[list[Part]]:
    taken = {part.ecosystem for part in known}
    for name in (*languages, OTHER):
        has_tests = name == OTHER or folder.glob(*ecosystem(name).defaults.test_files)
        if name not in taken and has_tests and (candidates := ecosystem(name).detect(folder)):
            return [candidates]
    return []


def _with_services(tree: Tree, part: Part) -> Part:
    services, variables, source = detect_services(tree, part.folder)
    if not services:
        return part
    sources = part.sources | {"services": source}
    return replace(part, services=services, environment=variables | part.environment, sources=sources)


def _is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")
