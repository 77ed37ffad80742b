"""The definitions in a file."""

import importlib
import re
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from hive.repo.languages import BY_SUFFIX, Language
from hive.repo.paths import suffix_of
from hive.text import one_line

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

CALLABLES = frozenset({"function", "method"})
VALUES = frozenset({"constant", "variable", "field"})
_TYPES = frozenset({"class", "interface", "trait", "scope"})
_NO_KIND = frozenset({"name", "owner", "call"})
_LEADING = frozenset({"comment", "line_comment", "block_comment", "attribute_item", "decorator"})
# Below this are only expressions, and a query over deeply nested ones takes quadratic time.
_DEEPEST = 32
# So do a query over a long run of stray tokens, and a walk back through a long run of comments.
_MOST_STRAY_TOKENS, _LONGEST_LEAD = 2000, 300
_TYPE_NOISE = re.compile(r"[<\[].*|\.prototype$|^(?:[&*(\s]|'\w+ |mut |dyn |\w+::)+", re.DOTALL)
_NO_OWNER = frozenset({"this", "exports", "module", "module.exports"})


class Symbol(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str  # qualified, with dots in every language
    kind: str
    first: int  # lines count from 1, and take in decorators and doc comments
    last: int
    line: int  # where the name stands
    signature: str
    depth: int  # how many other symbols it stands in

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


def symbols_of(path: str, text: str) -> list[Symbol]:
    """In the order of the file. Where it does not parse, what can still be made out."""
    language = BY_SUFFIX.get(suffix_of(path))
    if language is None:
        return []
    source = text.encode(errors="replace")
    lines = source.split(b"\n")
    symbols = []
    around: list[tuple[Node, str, str]] = []
    for node, kind, name_node, owner in _definitions(language, source):
        # Several names may share one node, as in `int a, b;`.
        while around and (around[-1][0].end_byte <= node.start_byte or around[-1][0] == node):
            around.pop()
        _, outer_kind, outer_name = around[-1] if around else (None, "", "")
        if kind == "import" or (kind in VALUES and outer_kind in CALLABLES | VALUES):
            continue
        own = _text(source, name_node)
        own = _TYPE_NOISE.sub("", own) if kind in ("scope", "type") else own
        owned_by = _TYPE_NOISE.sub("", _text(source, owner)) if owner else ""
        name = ".".join(filter(None, (outer_name, "" if owned_by in _NO_OWNER else owned_by, own)))
        if kind == "function" and outer_kind in _TYPES:
            kind = "method"
        elif kind in VALUES and own.isupper():
            kind = "constant"
        if kind != "scope" and own.strip("_"):
            first, last = _extent(node, language, lines)
            row = name_node.start_point[0]
            signature = one_line(lines[row][:1000].decode(errors="replace"), 160).removesuffix("{").rstrip()
            depth = sum(each != "scope" for _, each, _ in around)
            symbols.append(Symbol(name, kind, first, max(last, row + 1), row + 1, signature, depth))
        around.append((node, kind, name))
    return symbols


def enclosing(symbols: list[Symbol], line: int) -> Symbol | None:
    """The innermost definition that holds a line."""
    return next((each for each in reversed(symbols) if each.first <= line <= each.last), None)


def syntax_tree(path: str, source: bytes) -> "Node | None":
    """None for a language that is not known here."""
    import tree_sitter

    language = BY_SUFFIX.get(suffix_of(path))
    return tree_sitter.Parser(_compiled(language)[0]).parse(source).root_node if language else None


@cache
def _compiled(language: Language) -> tuple["tree_sitter.Language", "tree_sitter.Query"]:
    import tree_sitter

    grammar = tree_sitter.Language(getattr(importlib.import_module(language.package), language.entry)())
    return grammar, tree_sitter.Query(grammar, language.query)


def _definitions(language: Language, source: bytes) -> list[tuple["Node", str, "Node", "Node | None"]]:
    """Each one's node, kind, name and owner, the outer before the inner."""
    import tree_sitter

    grammar, query = _compiled(language)
    # Parsers and cursors hold state, so threads must not share them.
    cursor = tree_sitter.QueryCursor(query)
    cursor.set_max_start_depth(_DEEPEST)
    root = tree_sitter.Parser(grammar).parse(source).root_node
    matches = [match for node in _sound_parts(root) for match in cursor.matches(node)]
    found: dict[int, tuple[Node, str, Node, Node | None]] = {}
    for _, captures in sorted(matches, key=lambda match: match[0]):
        (kind,) = captures.keys() - _NO_KIND
        name, owner = captures["name"][0], captures["owner"][0] if "owner" in captures else None
        found.setdefault(name.start_byte, (captures[kind][0], kind, name, owner))
    return sorted(
        found.values(), key=lambda each: (each[0].start_byte, -each[0].end_byte, each[2].start_byte)
    )


def _sound_parts(root: "Node") -> list["Node"]:
    """The whole file, unless it is mostly stray tokens. Then the parts of it that parsed."""
    broken, sound, worst = [root], [], 0
    while broken:
        node = broken.pop()
        if node.has_error:
            broken += node.children
            worst = max(worst, node.child_count - node.named_child_count if node.is_error else 0)
        elif node.child_count:
            sound.append(node)
    return sound if worst > _MOST_STRAY_TOKENS else [root]


def _text(source: bytes, node: "Node") -> str:
    return one_line(source[node.start_byte : node.end_byte].decode(errors="replace"))


def _extent(node: "Node", language: Language, lines: list[bytes]) -> tuple[int, int]:
    while (parent := node.parent) and parent.type in language.wrappers:
        if parent.named_child_count > 1 and node.type.endswith(("_spec", "_declarator")):
            break  # one of a group, whose other members are definitions of their own
        node = parent
    first, last = node.start_point[0], _last_row(node)
    own_row = first
    # Python's grammar puts the comments above a block's first statement outside the block.
    if (parent := node.parent) and parent.type == "block" and parent.start_byte == node.start_byte:
        node = parent
    while (before := node.prev_named_sibling) and before.type in _LEADING and _last_row(before) >= first - 1:
        row, column = before.start_point
        if own_row - row > _LONGEST_LEAD:
            break
        if lines[row][:column].strip():
            break  # a remark at the end of the line above
        node, first = before, row
    return first + 1, last + 1


def _last_row(node: "Node") -> int:
    row, column = node.end_point
    return row if column or row == node.start_point[0] else row - 1
