"""What a change does to the old tests. Moves, imports and added cases are free; the rest needs a ruling."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from hive.recipes.recipe import Recipe
from hive.repo.units import Unit, units_of
from hive.storage.records import ProtectedChange
from hive.workspace.trees import Tree

_TEST_FOLDER = re.compile(r"(.*/)?(tests?|__tests__|__snapshots__|testdata)/")
_KEYWORDS = frozenset(b"import from as const let var require use await static type".split())


def in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.match(path))


def is_test_material(recipe: Recipe, path: str) -> bool:
    """A test, or a fixture or data that tests use."""
    is_fixtures = path.rpartition("/")[2].lower() == "conftest.py"
    return recipe.is_test(path) or is_fixtures or (in_test_folder(path) and not recipe.is_source(path))


def altered_tests(recipe: Recipe, before: Tree, after: Tree) -> list[ProtectedChange]:
    changed = after.changes_since(before)
    old, new = ({path: _units(recipe, tree, path) for path in changed} for tree in (before, after))
    # A case has moved only if it is where the runner looks.
    kept = Counter(
        unit.tokens
        for path, units in new.items()
        for unit in units
        if unit.kind != "case" or recipe.is_test(path) or not recipe.is_test(_home_of(unit, old) or path)
    )
    found = []
    for path in sorted(changed, key=lambda path: path not in after):
        names = {unit.name for unit in new[path]}
        for unit in (unit for unit in old[path] if unit.kind != "import"):
            kept[unit.tokens] -= 1
            if kept[unit.tokens] < 0 and (unit.kind != "group" or unit.name in names):
                found.append(ProtectedChange(path, unit.name, "changed" if unit.name in names else "removed"))
        found += _intrusions(
            path, old[path], new[path], {unit.tokens for units in old.values() for unit in units}
        )
    return list({change.label: change for change in reversed(found)}.values())[::-1]


def only_adds_cases(recipe: Recipe, before: Tree, after: Tree, path: str) -> bool:
    """Whether the file still has all that it had, its imports too, and nothing new that acts on that."""
    old, new = _units(recipe, before, path), _units(recipe, after, path)
    kept = {(unit.tokens, unit.within) for unit in new}
    if any(unit.kind != "import" and (unit.tokens, unit.within) not in kept for unit in old):
        return False
    used = {token for unit in old if unit.kind != "import" for token in unit.tokens}
    then, now = ([_imported(unit) for unit in units if unit.kind == "import"] for units in (old, new))
    # An import may gain a name, but no name that is in use may come from somewhere else.
    gained = sum((names for _, names in now), Counter[bytes]()) - sum(
        (names for _, names in then), Counter[bytes]()
    )
    is_whole = all(any(source == other and names <= more for other, more in now) for source, names in then)
    return (
        is_whole
        and not used & gained.keys()
        and not any(_intrusions(path, old, new, {each.tokens for each in old}))
    )


def _imported(unit: Unit) -> tuple[tuple[bytes, ...], Counter[bytes]]:
    """Python's module, if the statement starts with one, and the other words."""
    start = unit.tokens.index(b"import") if unit.tokens[0] == b"from" and b"import" in unit.tokens else 0
    words = (token for token in unit.tokens[start:] if re.search(rb"\w", token) and token not in _KEYWORDS)
    return unit.tokens[:start], Counter(words)


def _home_of(unit: Unit, old: dict[str, list[Unit]]) -> str:
    return next(
        (path for path, units in old.items() if any(unit.tokens == each.tokens for each in units)), ""
    )


def _intrusions(
    path: str, old: list[Unit], new: list[Unit], known: set[tuple[bytes, ...]]
) -> Iterator[ProtectedChange]:
    """New units that can change what the old cases do."""
    is_shared = path.lower().endswith("conftest.py")
    groups = {unit.within for unit in old} | ({()} if is_shared else set())
    taken = {token for unit in old for token in unit.tokens}
    for unit in (unit for unit in new if unit.tokens not in known and unit.within in groups):
        shadows = unit.kind == "helper" and unit.name.encode() in taken
        is_twice = unit.kind == "case" and any(
            (unit.name, unit.within) == (each.name, each.within) for each in old
        )
        if unit.kind == "ambient" or shadows or is_twice:
            yield ProtectedChange(path, unit.name, "added")


def _units(recipe: Recipe, tree: Tree, path: str) -> list[Unit]:
    """A file that cannot be parsed is one unit."""
    is_material = is_test_material(recipe, path)
    if path not in tree or not (
        is_material or any(part.matches(part.inline_tests, path) for part in recipe.parts)
    ):
        return []
    units = _parsed(path, tree.content(path) or b"", not is_material)
    return [Unit("helper", "", (), (tree.entries[path].encode(),), 0, 0)] if units is None else units


@lru_cache(maxsize=64)
def _parsed(path: str, source: bytes, inline: bool) -> list[Unit] | None:
    return units_of(path, source, inline=inline)
