"""Search results and a name's definitions, as a model reads them."""

import re

from hive.repo.index import indexed
from hive.repo.languages import BY_SUFFIX
from hive.repo.paths import Hidden, shown, suffix_of
from hive.repo.search import Match, count_matches, page_of_matches
from hive.repo.symbols import Symbol, enclosing
from hive.text import one_line, printable
from hive.tools.base import ToolError
from hive.workspace.trees import Tree

_PAGE, _USES, _DEFINITIONS = 50, 30, 20
_LINE_CHARACTERS = 200
_SHORT_LINES, _BODY_CHARACTERS = 60, 6000
_NAME = re.compile(r"[\w$#]+(\.[\w$#]+)*")


def search_page(tree: Tree, pattern: str, files: list[str], offset: int, hidden: Hidden) -> str:
    counts = count_matches(tree, pattern, files, hidden=hidden)
    total = sum(counts.values())
    if not total:
        return (
            "No matches."
            if pattern.startswith("(?i)")
            else "No matches. Start the pattern with (?i) to ignore case."
        )
    if offset >= total:
        raise ToolError(f"There are only {total} matches. Give a lower offset.")
    lines = _listed(tree, page_of_matches(tree, pattern, counts, offset, _PAGE))
    if (end := offset + _PAGE) < total:
        lines.append(
            f"[Matches {offset + 1}-{end} of {total}, in {len(counts)} files. "
            f"Go on with offset={end}, or narrow the pattern or path.]"
        )
    return "\n".join(lines)


def definitions_and_uses(tree: Tree, name: str, hidden: Hidden) -> str:
    name = name.strip().removesuffix("()").replace("::", ".")
    if not _NAME.fullmatch(name):
        raise ToolError("Give a name such as parse or Parser.parse. For other text, use search.")
    short = name.rpartition(".")[2]
    pattern = (
        rf"\b{short}\b" if re.fullmatch(r"\w+", short, re.ASCII) else rf"(?<!\w){re.escape(short)}(?!\w)"
    )
    counts = count_matches(tree, pattern, list(tree.entries), hidden=hidden)
    if not counts:
        return f"{short} occurs nowhere. For a part of a name, use search with (?i)."
    alike = [
        (path, symbol)
        for path, entry in indexed(tree, filter(_has_grammar, counts))
        for symbol in entry.symbols
        if symbol.short_name == short
    ]
    # The qualifier may be a module or a variable, which no definition has in its name.
    found = [(path, symbol) for path, symbol in alike if f".{symbol.name}".endswith(f".{name}")] or alike
    lines = _definitions(tree, found[:_DEFINITIONS]) or ["No definition was found."]
    if len(found) > _DEFINITIONS:
        lines.append(
            f"[{len(found) - _DEFINITIONS} more definitions. Qualify the name, or use search with a path.]"
        )
    defining = {(path, symbol.line) for path, symbol in found[:_DEFINITIONS]}
    end, total = _USES + len(defining), sum(counts.values())
    uses = [
        each
        for each in page_of_matches(tree, pattern, counts, 0, end)
        if (each.path, each.line) not in defining
    ]
    lines += ["", f"Uses of the word {short}:", *_listed(tree, uses)] if uses else ["", "No uses."]
    if end < total:
        lines.append(f"[{total - end} more. Go on with search, pattern {pattern} and offset={end}.]")
    return "\n".join(lines)


def _has_grammar(path: str) -> bool:
    return suffix_of(path) in BY_SUFFIX


def _definitions(tree: Tree, found: list[tuple[str, Symbol]]) -> list[str]:
    lines, room = [], _BODY_CHARACTERS
    for path, symbol in found:
        lines.append(f"{shown(path)}:{symbol.first}-{symbol.last}: {symbol.kind} {symbol.name}")
        length = symbol.last - symbol.first + 1
        body = (
            "\n".join(tree.text(path).replace("\r\n", "\n").split("\n")[symbol.first - 1 : symbol.last])
            if length <= _SHORT_LINES
            else ""
        )
        if 0 < len(body) <= room:
            lines.append(body)
            room -= len(body)
        else:
            lines.append(f"{symbol.signature} [… file_read with offset={symbol.first - 1}, limit={length}]")
    return lines


def _listed(tree: Tree, matches: list[Match]) -> list[str]:
    files = dict(indexed(tree, filter(_has_grammar, dict.fromkeys(match.path for match in matches))))
    lines, heading = [], None
    for match in dict.fromkeys(matches):
        if not match.line:
            lines.append(f"{shown(match.path)}: [matches, but is too large to show]")
            continue
        around = enclosing(files[match.path].symbols, match.line) if match.path in files else None
        if around and around.line != match.line and heading != (match.path, around):
            lines.append(f"[in {one_line(around.name)}, lines {around.first}-{around.last}]")
        elif not around and heading and heading[1]:
            lines.append("")
        heading = match.path, around
        lines.append(f"{shown(match.path)}:{match.line}: {_clipped(match)}")
    return lines


def _clipped(match: Match) -> str:
    text = match.text.rstrip()
    if len(text.lstrip()) <= _LINE_CHARACTERS:
        return printable(text).strip()
    start = max(match.column - _LINE_CHARACTERS // 4, 0)
    part = printable(text[start : start + _LINE_CHARACTERS]).strip()
    return f"{'…' if start else ''}{part} [… of a line of {len(text)} characters; file_read shows it]"
