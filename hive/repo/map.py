"""A project of any size, in a fixed number of characters."""

from collections import Counter

from hive.repo.index import indexed
from hive.repo.paths import Hidden, nothing_hidden, shown
from hive.repo.ranking import rank
from hive.repo.symbols import CALLABLES, VALUES, Symbol
from hive.repo.terms import Query, terms_of
from hive.workspace.trees import Tree

_MOST_FOR_ALL, _MOST_RANKED, _MOST_FOLDERS = 120, 60, 30
_DETAILED_FILES, _MANY_NAMES, _FEW_NAMES = 15, 12, 5


def project_map(tree: Tree, query: str, room: int, *, hidden: Hidden = nothing_hidden) -> str:
    """Every file if there is room. Else the folders, then the files that bear most on the query."""
    paths, asked = rank(tree, query, hidden).paths, Query.of(query)
    small = len(paths) <= _MOST_FOR_ALL
    listed = paths if small else paths[:_MOST_RANKED]
    symbols = {path: entry.symbols for path, entry in indexed(tree, (p for p in listed if not hidden(p)))}
    lines = [
        _line(path, symbols.get(path, []), asked, _MANY_NAMES if place < _DETAILED_FILES else _FEW_NAMES)
        for place, path in enumerate(listed)
    ]
    if small and len(whole := "\n".join(sorted(lines))) <= room:
        return whole
    folders = Counter("/".join(path.split("/")[:-1][:2]) or "." for path in tree.entries)
    counted = [f"{shown(folder)}/ ({count})" for folder, count in folders.most_common(_MOST_FOLDERS)]
    overview = _fitting(counted, room // 5, ", ")
    if overview and len(overview) < len(folders):
        overview.append(f"and {len(folders) - len(overview)} more")
    heading = [f"Folders: {', '.join(overview)}"] if overview else []
    heading.append(f"The most relevant of {len(paths)} files:")
    return "\n".join(_fitting([*heading, *lines], room, "\n"))


def _line(path: str, symbols: list[Symbol], query: Query, most: int) -> str:
    def place(symbol: Symbol) -> tuple[bool, int, bool, bool, int]:
        name = symbol.short_name
        shared = len(query.weights.keys() & terms_of(name))
        return name not in query.names, -shared, name.startswith("_"), symbol.kind in VALUES, symbol.depth

    local = tuple(f"{symbol.name}." for symbol in symbols if symbol.kind in CALLABLES)
    public = [symbol for symbol in symbols if not (symbol.depth and symbol.name.startswith(local))]
    names = list(dict.fromkeys(symbol.short_name for symbol in sorted(public, key=place)))
    names = [*names[:most], "…"] if len(names) > most else names
    return f"{shown(path)}: {', '.join(names)}" if names else shown(path)


def _fitting(parts: list[str], room: int, separator: str) -> list[str]:
    kept = []
    for part in parts:
        if len(part) > room:
            break
        kept.append(part)
        room -= len(part) + len(separator)
    return kept
