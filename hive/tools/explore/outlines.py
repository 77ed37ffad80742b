"""What a file or a folder holds."""

from collections import Counter

from hive.repo.excerpts import excerpts
from hive.repo.index import indexed
from hive.repo.languages import BY_SUFFIX
from hive.repo.notebooks import is_notebook
from hive.repo.paths import Hidden, shown, suffix_of
from hive.repo.symbols import VALUES, Symbol
from hive.workspace.trees import Tree

_ROOM = 12_000
_MOST_FILES, _MOST_FOLDERS, _NAMES = 100, 100, 8


def file_outline(tree: Tree, path: str) -> str:
    entry = dict(indexed(tree, [path]))[path]
    if entry.skipped:
        return f"{shown(path)} is not outlined: it is {entry.skipped}."
    if is_notebook(path):
        cells = "".join(each.text for each in excerpts(tree, [path], "", _ROOM))
        return f"[A notebook: its cells without outputs. file_read gives all of it, as JSON.]\n{cells}"
    if not entry.symbols:
        reason = "has no definitions" if suffix_of(path) in BY_SUFFIX else "is of a kind that has no outline"
        return f"{shown(path)} {reason}. Use file_read or search."
    # Too long an outline loses its innermost definitions first, and then its end.
    for depth in range(max(symbol.depth for symbol in entry.symbols), -1, -1):
        lines = [_line(symbol) for symbol in entry.symbols if symbol.depth <= depth]
        if sum(len(line) + 1 for line in lines) <= _ROOM or depth <= 1:
            break
    kept = _fitting(lines)
    if left := len(entry.symbols) - len(kept):
        kept.append(f"[{left} more definitions, nested or further down. Find them by search with this path.]")
    return "\n".join(kept)


def _line(symbol: Symbol) -> str:
    lines = f"{symbol.first}-{symbol.last}" if symbol.last > symbol.first else symbol.first
    # A method outside its type's body, as in a Rust impl, would not show whose it is.
    owner = symbol.name.rpartition(".")[0] if not symbol.depth else ""
    suffix = f"  [in {owner}]" if owner and owner not in symbol.signature else ""
    return f"{'  ' * symbol.depth}{lines}: {symbol.signature}{suffix}"


def folder_outline(tree: Tree, folder: str, files: list[str], hidden: Hidden) -> str:
    """All the files where they are few. Else those directly in it, and its folders."""
    prefix = f"{folder}/" if folder else ""
    folders: Counter[str] = Counter()
    if len(files) > _MOST_FILES and all(path.startswith(prefix) for path in files):
        below = {path: path[len(prefix) :].partition("/") for path in files}
        folders = Counter(prefix + name for name, slash, _ in below.values() if slash)
        files = [path for path, (_, slash, _) in below.items() if not slash]
    lines = [f"{shown(name)}/ ({count} files)" for name, count in list(folders.items())[:_MOST_FOLDERS]]
    entries = dict(indexed(tree, (path for path in files[:_MOST_FILES] if not hidden(path))))
    for path in files[:_MOST_FILES]:
        names = _top_names(entries[path].symbols) if path in entries else ""
        lines.append(f"{shown(path)}: {names}" if names else shown(path))
    kept = _fitting(lines)
    if left := len(folders) + len(files) - len(kept):
        kept.append(
            f"[{left} more files and folders. Narrow the path with a glob, such as {shown(prefix)}s*.]"
        )
    return "\n".join(kept) or "There are no files."


def _top_names(symbols: list[Symbol]) -> str:
    top = [symbol for symbol in symbols if not symbol.depth]
    top.sort(
        key=lambda symbol: (symbol.short_name.startswith("_"), symbol.kind in VALUES, "." in symbol.name)
    )
    names = list(dict.fromkeys(symbol.name for symbol in top))
    return ", ".join(names[:_NAMES]) + (f" and {len(names) - _NAMES} more" if len(names) > _NAMES else "")


def _fitting(lines: list[str]) -> list[str]:
    room = _ROOM
    return [line for line in lines if (room := room - len(line) - 1) >= 0]
