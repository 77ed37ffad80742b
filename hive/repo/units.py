"""A test file as its units: cases, helpers, imports and the rest. Layout and comments are no part of one."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from hive.repo.symbols import syntax_tree
from hive.text import one_line

if TYPE_CHECKING:
    from tree_sitter import Node

_IMPORT = re.compile(
    r"(future_)?import_\w+|use_declaration|package_\w+|extern_crate_declaration|hash_bang_line"
)
_LOADS = re.compile(
    r"""(?s)(const|let|var)\s[^=]*=\s*(await\s+)?(require|import)\(["'][^"']*["']\)[\w.]*;?"""
    r"|if (typing\.)?TYPE_CHECKING:(?!.*\nel).*"
)
_WRAPPERS = ("decorated_definition", "expression_statement", "export_statement", "await_expression")
_GROUPS = ("class_definition", "class_declaration", "mod_item")
_FUNCTIONS = ("function_definition", "function_declaration", "function_item", "method_declaration")
_CASE_NAME = re.compile(r"test|(Test(?!Main$)|Fuzz|Example|Benchmark)")
_CASE_MARK = re.compile(r"#\[(\w+::)*(rs)?test\b|@(\w*Test|TestFactory)\b")
# What a runner applies to every case around it.
_AMBIENT_NAME = re.compile(r"pytest(mark|_\w+)|collect_ignore\w*|__test__|TestMain|init")
_HOOK_NAME = re.compile(
    r"(?i)(async)?(set_?up|tear_?down)_?(module|function|class|method|(sub)?test|suite|testdata|all)?"
)
_AMBIENT_MARK = re.compile(r"autouse|@(Before|After|Rule|RegisterExtension)")
_SKIP = re.compile(r"(?i)skip|\bassum(e|ing)|@(Dis|En)abled|#\[(cfg\((?!test\))|ignore)|\brunIf\b")
_DIRECTIVE = re.compile(rb"//(go:build| \+build) ")
_EXPECTED_OUTPUT = re.compile(rb"(?i)//\s*(unordered )?output:")
_LOOPS = ("for_statement", "for_in_statement")
# Brackets directly inside these decide no precedence, and formatters add and remove them.
_WHOLE_VALUES = re.compile(
    r"assignment|(assert|return|expression)_statement|argument_list|arguments|keyword_argument"
    r"|variable_declarator|pair|list|array"
)


class Unit(NamedTuple):
    """A `group` is the head of a class or the like. An `ambient` unit acts on the cases around it."""

    kind: Literal["case", "helper", "import", "ambient", "group"]
    name: str
    within: tuple[str, ...]  # the groups around it
    tokens: tuple[bytes, ...]
    start: int
    end: int
    node: "Node | None" = None
    marks: tuple[bytes, ...] = ()  # the tokens of the attributes before the node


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
    return any(speaks_of_skipping(unit.tokens) for unit in (*cases, *around))


def speaks_of_skipping(tokens: Iterable[bytes]) -> bool:
    return bool(_SKIP.search(b"".join(tokens).decode(errors="replace")))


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
        elif "comment" in node.type and _DIRECTIVE.match(words := node.text or b""):
            yield Unit("ambient", _text(node), within, (words,), node.start_byte, node.end_byte)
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
    marked = tuple(token for mark in marks for token in tokens_of(mark))
    tokens = marked + tokens_of(node, [body] if body and is_group else [])
    kind: Literal["case", "helper", "import", "ambient", "group"] = "ambient"
    if is_group:
        kind = "group"
    elif _IMPORT.fullmatch(inner.type) or _LOADS.fullmatch(_text(node)) or inner.type == "mod_item":
        kind = "import"
    elif _only_makes_cases(inner, callee):
        kind, name = "case", ""
    elif re.match(r"(x?it|x?test|specify)\b(?!\.(before|after))", callee) or (
        inner.type in _FUNCTIONS
        and "fixture" not in head
        and (_CASE_NAME.match(name) or _CASE_MARK.search(head))
    ):
        kind = "case"
    elif name and not (callee or _runner_calls(inner, name) or _AMBIENT_MARK.search(head)):
        kind = "helper"
    if kind == "helper" and (receiver := inner.child_by_field_name("receiver")):
        name = f"{_text(receiver).strip('()').split()[-1].lstrip('*')}.{name}"
    start = (*marks, node)[0].start_byte
    yield Unit(kind, name or one_line(_text(node), 60), within, tokens, start, node.end_byte, node, marked)
    if is_group and body:
        yield from _units(body, (*within, name))


def _runner_calls(node: "Node", name: str) -> bool:
    # In Go, Rust and JavaScript a plain function named `setup` runs only where a test calls it.
    is_plain = node.type in ("function_declaration", "function_item")
    return bool(_AMBIENT_NAME.fullmatch(name) or (not is_plain and _HOOK_NAME.fullmatch(name)))


def _only_makes_cases(node: "Node", callee: str) -> bool:
    """A loop that registers a case for each of its values."""
    if callee.endswith(".forEach") and (arguments := node.named_children[-1].named_children):
        node = arguments[0]
    elif node.type not in _LOOPS:
        return False
    body = node.child_by_field_name("body")
    kinds = {unit.kind for unit in _units(body, ()) if not unit.within} if body else set()
    return bool(kinds & {"case", "group"}) and "ambient" not in kinds


def _name(node: "Node") -> str:
    """What it defines, or the title that a call gives."""
    if node.type == "call_expression" and (arguments := node.child_by_field_name("arguments")):
        title = next(iter(arguments.named_children), None)
        return re.sub(r"\\(.)", r"\1", _text(title)[1:-1]) if title and "string" in title.type else ""
    holders = (node, *(each for each in node.named_children if each.type.endswith(("_declarator", "_spec"))))
    names = (each.child_by_field_name(field) for each in holders for field in ("name", "left"))
    return next((_text(name) for name in names if name and "identifier" in name.type), "")


def tokens_of(top: "Node", left_out: Collection["Node"] = ()) -> tuple[bytes, ...]:
    tokens, skipped = list[bytes](), {node.id for node in left_out}
    pending: list[Node | None] = [top]
    is_output = False  # a Go example ends in comments that say what it must print
    while pending:
        if (node := pending.pop()) is None:
            tokens.append(b"}")  # where indentation is all that ends a block
        elif node.id in skipped:
            continue
        elif "comment" in (kind := node.type):
            if is_output := is_output or _starts_output(top, node):
                tokens.append((node.text or b"").strip())
        elif node.child_count and kind != "string_content":
            pending += [*([None] if kind == "block" else ()), *reversed(_meaningful(node, kind))]
        elif (text := node.text or b"") not in (b",", b";") or kind == "string_content":
            tokens.append(b'"' if text == b"'" else text)
    return tuple(tokens)


def _starts_output(top: "Node", comment: "Node") -> bool:
    return bool(_EXPECTED_OUTPUT.match(comment.text or b"")) and _text(top).startswith("func Example")


def _meaningful(node: "Node", kind: str) -> list["Node"]:
    """Its children, less those that are only layout or prose."""
    children = node.children
    if kind == "parenthesized_expression" and node.parent and _WHOLE_VALUES.fullmatch(node.parent.type):
        return children[1:-1]
    if kind == "formal_parameters" and [each.type for each in node.named_children] == ["identifier"]:
        return node.named_children
    if kind == "union_type" and children[0].type == "|":
        return children[1:]
    if kind == "expression_statement" and [each.type for each in children] == ["string"]:
        return children if re.search(r">>>|\A\w", _text(node)) else []  # a doctest or an f-string is code
    return children


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
