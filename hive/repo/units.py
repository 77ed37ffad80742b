"""A test file as its units: cases, helpers, imports and the rest. Layout and comments are no part of one."""

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from hive.repo.symbols import syntax_tree
from hive.text import one_line

if TYPE_CHECKING:
    from tree_sitter import Node

_IMPORT = re.compile(
    r"(future_)?import_\w+|use_declaration|package_\w+|extern_crate_declaration|hash_bang_line"
)
_REQUIRE = re.compile(
    r"""(?s)(const|let|var)\s[^=]*=\s*(await\s+)?(require|import)\(["'][^"']*["']\)[\w.]*;?"""
)
_WRAPPERS = ("decorated_definition", "expression_statement", "export_statement", "await_expression")
_GROUPS = ("class_definition", "class_declaration", "mod_item")
_FUNCTIONS = ("function_definition", "function_declaration", "function_item", "method_declaration")
_CASE_NAME = re.compile(r"test|(Test(?!Main$)|Fuzz|Example|Benchmark)")
_CASE_MARK = re.compile(r"#\[(\w+::)*(rs)?test\b|@(\w*Test|TestFactory)\b")
# What a runner applies to every case around it.
_AMBIENT_NAME = re.compile(
    r"(?i)pytest(mark|_\w+)|collect_ignore\w*|(set_?up|tear_?down)\w*|__test__|TestMain|init"
)
_AMBIENT_MARK = re.compile(r"autouse|@(Before|After|Rule|RegisterExtension)")
_SKIP = re.compile(r"(?i)skip|\bassum(e|ing)|@(Dis|En)abled|#\[(cfg\((?!test\))|ignore)|\brunIf\b")


class Unit(NamedTuple):
    """A `group` is the head of a class or the like. An `ambient` unit acts on the cases around it."""

    kind: Literal["case", "helper", "import", "ambient", "group"]
    name: str
    within: tuple[str, ...]  # the groups around it
    tokens: tuple[bytes, ...]
    start: int
    end: int


def units_of(path: str, source: bytes, *, inline: bool = False) -> list[Unit] | None:
    """None for a language that is not known here. Tests that are `inline` share their file with the code."""
    if (root := syntax_tree(path, source)) is None:
        return None
    units = list(_units(root, ()))
    if not inline:
        return units
    modules = {unit.name for unit in units if unit.kind == "group" and b"cfg(test)" in b"".join(unit.tokens)}
    return [
        unit
        for unit in units
        if modules.intersection(unit.within)
        or (unit.kind == "case" and _CASE_MARK.search(b"".join(unit.tokens).decode(errors="replace")))
    ]


def may_skip(path: str, source: bytes, name: str) -> bool:
    """Whether a case, a helper that it names, or something around it speaks of skipping."""
    if (units := units_of(path, source)) is None:
        return bool(_SKIP.search(source.decode(errors="replace")))
    cases = [unit for unit in units if unit.kind == "case" and unit.name == name]
    named = {token for case in cases for token in case.tokens}
    around = [
        unit
        for unit in units
        for case in cases
        if (unit.kind == "helper" and unit.name.encode() in named)
        or (unit.kind == "ambient" and case.within[: len(unit.within)] == unit.within)
        or (unit.kind == "group" and unit.name in case.within)
    ]
    return any(_SKIP.search(b"".join(unit.tokens).decode(errors="replace")) for unit in (*cases, *around))


def without_cases(path: str, source: bytes, names: Collection[str]) -> bytes:
    """The file with these cases cut out, and any group that this leaves empty."""
    units = units_of(path, source) or []
    doomed = [unit for unit in units if unit.kind == "case" and unit.name in names]
    for group in (unit for unit in reversed(units) if unit.kind == "group"):
        members = [unit for unit in units if group.start < unit.start < group.end]
        if members and all(member in doomed for member in members):
            doomed.append(group)
    outermost = [unit for unit in doomed if not any(other.start < unit.start < other.end for other in doomed)]
    for unit in sorted(outermost, key=lambda unit: -unit.start):
        before, after = (
            source[: unit.start].rstrip(b" \t"),
            re.sub(rb"\A[^\S\n]*((#|//).*)?\n?", b"", source[unit.end :]),
        )
        gap = re.match(rb"(\s*\n)?", after)
        is_last = not after.strip() or after.lstrip().startswith(b"}")
        # The blank lines on one side go with it.
        kept = re.sub(rb"(?<=\n)\s*\n\Z", b"", before) if is_last else before
        source = kept + after[gap.end() if gap else 0 :]
    return source


def _units(parent: "Node", within: tuple[str, ...]) -> Iterator[Unit]:
    marks: list[Node] = []
    for node in parent.named_children:
        if node.type == "attribute_item":
            marks.append(node)
        elif "comment" not in node.type:
            yield from _read(node, marks, within)
            marks = []


def _read(node: "Node", marks: list["Node"], within: tuple[str, ...]) -> Iterator[Unit]:
    inner = node
    while inner.type in _WRAPPERS and inner.named_children:
        inner = [each for each in inner.named_children if "comment" not in each.type][-1]
    if inner.type in ("string", "pass_statement", "empty_statement"):
        return
    name, body = _name(inner), inner.child_by_field_name("body")
    callee = _text(inner.child_by_field_name("function")) if inner.type == "call_expression" else ""
    if is_describe := bool(re.match(r"(x?describe|context|suite|test\.describe)\b", callee)):
        callbacks = (each.child_by_field_name("body") for each in inner.named_children[-1].named_children)
        body = next(filter(None, callbacks), None)
    head = (
        "".join(map(_text, marks))
        + _text(node)[: (body.start_byte if body else node.end_byte) - node.start_byte]
    )
    is_group = body is not None and (is_describe or inner.type in _GROUPS)
    tokens = tuple(token for each in (*marks, node) for token in _tokens(each, body if is_group else None))
    kind: Literal["case", "helper", "import", "ambient", "group"] = "ambient"
    if is_group:
        kind = "group"
    elif _IMPORT.fullmatch(inner.type) or _REQUIRE.fullmatch(_text(node)) or inner.type == "mod_item":
        kind = "import"
    elif re.match(r"(x?it|x?test|specify)\b(?!\.(before|after))", callee) or (
        inner.type in _FUNCTIONS
        and "fixture" not in head
        and (_CASE_NAME.match(name) or _CASE_MARK.search(head))
    ):
        kind = "case"
    elif name and not (callee or _AMBIENT_NAME.fullmatch(name) or _AMBIENT_MARK.search(head)):
        kind = "helper"
    yield Unit(
        kind, name or one_line(_text(node), 60), within, tokens, (*marks, node)[0].start_byte, node.end_byte
    )
    if is_group and body:
        yield from _units(body, (*within, name))


def _name(node: "Node") -> str:
    """What it defines, or the title that a call gives."""
    if node.type == "call_expression" and (arguments := node.child_by_field_name("arguments")):
        title = next(iter(arguments.named_children), None)
        return re.sub(r"\\(.)", r"\1", _text(title)[1:-1]) if title and "string" in title.type else ""
    holders = (node, *(each for each in node.named_children if each.type.endswith(("_declarator", "_spec"))))
    names = (each.child_by_field_name(field) for each in holders for field in ("name", "left"))
    return next((_text(name) for name in names if name and "identifier" in name.type), "")


def _tokens(top: "Node", left_out: "Node | None") -> Iterator[bytes]:
    pending: list[Node | None] = [top]
    while pending:
        if (node := pending.pop()) is None:
            yield b"}"  # where indentation is all that ends a block
        elif node == left_out or "comment" in node.type:
            continue
        elif node.child_count and node.type != "string_content":
            pending += [*([None] if node.type == "block" else ()), *reversed(node.children)]
        elif node.text not in (b",", b";"):
            yield b'"' if node.text == b"'" else node.text or b""


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
