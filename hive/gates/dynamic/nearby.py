"""The test files that are near a change, which an attempt runs in place of the whole suite."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePosixPath

from hive.recipes.ecosystems import ecosystem
from hive.recipes.folders import Folder
from hive.recipes.recipe import Part, Recipe
from hive.workspace.git import GitError, git
from hive.workspace.trees import Tree

_MOST_MENTIONING = 8
_MOST_SOURCES = 50
_SAYS_NOTHING = ("__init__", "__main__", "index", "mod", "lib", "main")


def nearby_tests(recipe: Recipe, tree: Tree, changed: Collection[str], listed: Collection[str]) -> list[str]:
    """A part that cannot run only some of its tests gives them all, if anything in it changed."""
    near = []
    for part in recipe.parts:
        held = recipe.test_files(part, tree.entries)
        own = [path for path in changed if part.holds(path)]
        if not part.test_some:
            near += held if own else []
            continue
        sources = [path for path in recipe.owned(part, own) if part.is_source(path)][:_MOST_SOURCES]
        known = [path for path in held if path in listed or path in changed or not listed]
        folder, language = Folder(tree, part.folder), ecosystem(part.ecosystem)
        near += [path for path in own if path in tree and (path in listed or path in known)]
        near += [
            part.rooted(path)
            for source in sources
            for path in language.companions(folder, part.local(source))
        ]
        near += _naming(part, tree, {_subject(path) for path in sources} - {""}, known)
    return list(dict.fromkeys(near))


def _naming(part: Part, tree: Tree, subjects: set[str], tests: list[str]) -> list[str]:
    """Those that are named after a subject, and then a few of those that speak of one most."""
    if not (subjects and tests):
        return []
    plain = {re.sub(r"[\W_]", "", subject).lower() for subject in subjects}
    named = [
        path
        for path in tests
        if re.sub(r"(?i)^tests?|(tests?|spec)$", "", re.sub(r"[\W_]", "", _subject(path))).lower() in plain
    ]
    counts: dict[str, int] = {}
    with suppress(GitError):  # which is how git says that nothing matched
        words = [word for subject in sorted(subjects) for word in ("-e", subject)]
        found = git(
            tree.store.folder, "grep", "-c", "-w", "-F", "-I", *words, tree.sha, "--", part.folder or "."
        )
        counts = {path: int(count) for path, count in re.findall(r"(?m)^\w+:(.*):(\d+)$", found)}
    mentioning = sorted(
        (path for path in tests if path in counts and path not in named), key=lambda path: -counts[path]
    )
    return [*named, *mentioning[:_MOST_MENTIONING]]


def _subject(path: str) -> str:
    place = PurePosixPath(path)
    stem = place.name.partition(".")[0]
    return place.parent.name if stem in _SAYS_NOTHING else stem
