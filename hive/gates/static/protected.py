"""What a change does to the old tests. Moves, imports and added cases are free; the rest needs a ruling."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import pairwise

from hive.gates.static.growth import only_grew
from hive.recipes.recipe import Recipe
from hive.repo.units import Unit, speaks_of_skipping, units_of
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


def altered_tests(
    recipe: Recipe, before: Tree, after: Tree, *, may_grow: Collection[str] = ()
) -> list[ProtectedChange]:
    """In the files that `may_grow`, a test that only asks more than it did is not altered."""
    changed = after.changes_since(before)
    old, new = ({path: _units(recipe, tree, path) for path in changed} for tree in (before, after))
    homes = {unit.tokens: path for path, units in reversed(old.items()) for unit in units}
    tests = set(filter(recipe.is_test, changed))
    # A case has moved only if it is where the runner looks.
    kept = Counter(
        unit.tokens
        for path, units in new.items()
        for unit in units
        if unit.kind != "case" or path in tests or homes.get(unit.tokens, path) not in tests
    )
    found = []
    for path in sorted(changed, key=lambda path: path not in after):
        names = {unit.name for unit in new[path]}
        for unit in (unit for unit in old[path] if unit.kind != "import"):
            kept[unit.tokens] -= 1
            if kept[unit.tokens] >= 0 or (unit.kind == "group" and unit.name not in names):
                continue
            if heir := _heir(unit, new[path], homes) if path in may_grow else None:
                new[path] = [each for each in new[path] if each is not heir]
            else:
                found.append(ProtectedChange(path, unit.name, "changed" if unit.name in names else "removed"))
        found += _intrusions(path, old[path], new[path], homes)
    return list({change.label: change for change in reversed(found)}.values())[::-1]


def only_adds_cases(recipe: Recipe, before: Tree, after: Tree, path: str) -> bool:
    """Whether the file still has all that it had, its imports too, and nothing new that acts on that."""
    old, new = _units(recipe, before, path), _units(recipe, after, path)
    kept = {(unit.tokens, unit.within) for unit in new}
    if any(unit.kind != "import" and (unit.tokens, unit.within) not in kept for unit in old):
        return False
    used = {token for unit in old if unit.kind != "import" for token in unit.tokens}
    groups = {unit.within for unit in old} | {()}
    had, has = (
        [unit for unit in units if unit.kind == "import" and unit.within in groups] for units in (old, new)
    )
    # An import may gain a name, but no name that is in use may come from somewhere else.
    gained = _bound(path, has) - _bound(path, had)
    then, now = list(map(_imported, had)), list(map(_imported, has))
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


def _bound(path: str, imports: list[Unit]) -> Counter[bytes]:
    """The names that imports bind, without the packages on the way to them."""
    modules, names = set[bytes](), Counter[bytes]()
    for unit in imports:
        source, words = _imported(unit)
        pairs = list(pairwise(unit.tokens[len(source) :]))
        if path.endswith(".py") and not source and b"as" not in unit.tokens:
            # `import a` and `import a.b` bind the same module.
            modules |= {word for lead, word in pairs if lead in (b"import", b",")}
        else:
            names += words - Counter(word for word, mark in pairs if mark in (b".", b"::"))
    return names + Counter(modules)


def _heir(old: Unit, new: list[Unit], known: Collection[tuple[bytes, ...]]) -> Unit | None:
    namesakes = (each for each in new if (each.name, each.within) == (old.name, old.within))
    return next((each for each in namesakes if each.tokens not in known and only_grew(old, each)), None)


def _intrusions(
    path: str, old: list[Unit], new: list[Unit], known: Collection[tuple[bytes, ...]]
) -> Iterator[ProtectedChange]:
    """New units that can change what the old cases do."""
    is_shared = path.lower().endswith("conftest.py")
    groups = {unit.within for unit in old} | ({()} if is_shared else set())
    taken = {token for unit in old for token in unit.tokens}
    bare = {token for unit in old for lead, token in pairwise((b"", *unit.tokens)) if lead != b"."}
    cases = {(unit.name, unit.within) for unit in old if unit.kind == "case"}
    around_old = {
        name for unit in new if unit.kind == "case" and unit.tokens in known for name in unit.within
    }
    for unit in (unit for unit in new if unit.tokens not in known):
        shadows = unit.kind == "helper" and unit.name.encode() in (taken if unit.within else bare)
        is_twice = unit.kind == "case" and (unit.name, unit.within) in cases
        acts = unit.within in groups and (unit.kind == "ambient" or shadows or is_twice)
        is_focused = bool(cases) and unit.kind != "helper" and unit.tokens[1:3] == (b".", b"only")
        hides = unit.kind == "group" and unit.name in around_old and _is_switched_off(unit)
        if acts or is_focused or hides:
            yield ProtectedChange(path, unit.name, "added")


def _is_switched_off(group: Unit) -> bool:
    untitled = (token for token in group.tokens if token != group.name.encode())
    return group.tokens[0] == b"xdescribe" or speaks_of_skipping(untitled)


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
