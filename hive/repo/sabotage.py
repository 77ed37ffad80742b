"""Cheap, deliberate faults in the changed lines of a file: a wrong value, a flipped condition, a step or a hunk undone."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from hive.repo.paths import suffix_of
from hive.repo.symbols import CALLABLES, enclosing, symbols_of, syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

# A `result` is a wrong returned value, and a `call` one that is returned without being made.
Kind = Literal["result", "undo", "text", "condition", "step", "argument", "operator", "number", "call"]
KINDS: tuple[Kind, ...] = (
    "result",
    "undo",
    "text",
    "condition",
    "step",
    "argument",
    "operator",
    "number",
    "call",
)

# Where types are known only when the code runs, the wrong value is chosen then.
_WRONG = {
    "python": "(lambda v: not v if type(v) is bool else v + 1 if type(v) in (int, float) else 'X' + v if type(v) is str "
    "else b'X' + v if type(v) is bytes else (v[1:] if v else type(v)([0])) if type(v) in (list, tuple) "
    "else (dict(list(v.items())[1:]) if v else {0: 0}) if type(v) is dict else 0 if v is None else None)((%s))",
    "javascript": '((v) => typeof v === "boolean" ? !v : typeof v === "number" ? v + 1 : typeof v === "string" ? "X" + v '
    ": Array.isArray(v) ? (v.length ? v.slice(1) : [0]) : v == null ? 0 : null)((%s))",
}
_WRONG["typescript"] = _WRONG["javascript"].replace("(v) =>", "(v: any): any =>")
_WRONG_BY_TYPE = (
    (r"bool(ean)?", "!(%s)"),
    (r"u?int\d*|[iu](\d+|size)|long", "(%s) + 1"),
    (r"float\d*|f32|f64|double", "(%s) + 1.0"),
    (r"[sS]tring", '"X" + (%s)'),
)
_DIALECTS = {"py": "python"} | dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript")
_DIALECTS |= dict.fromkeys(("ts", "tsx", "mts", "cts"), "typescript")
_SWAPS = dict(pair.split(":") for pair in "+:- -:+ *:+ /:* //:* %:* +=:-= -=:+= <:<= <=:< >:>= >=:>".split())  # noqa: SIM905
_OPPOSITES = {
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "and": "or",
    "or": "and",
    "&&": "||",
    "||": "&&",
}
_TRUTHS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_OPERATIONS = re.compile(
    r"(binary|boolean|comparison)_(operator|expression)|augmented_assignment\w*|compound_assignment_expr"
)
_NO_BEHAVIOUR = re.compile(
    r"comment|import|use_declaration|attribute_item|annotation|^type$|type_(parameters|arguments)"
)
_FUNCTION = re.compile(r"function|method_|func_literal|lambda|closure")
_CALLS = ("call", "call_expression", "method_invocation", "macro_invocation", "await", "await_expression")
_STRINGS = ("string", "string_literal", "interpreted_string_literal", "template_string")


class _Edit(NamedTuple):
    start: int
    end: int
    text: bytes


@dataclass(frozen=True)
class Fault:
    path: str
    kind: Kind
    function: str  # the one that it is in
    source: bytes
    edits: tuple[_Edit, ...]

    @property
    def line(self) -> int:
        return self.source.count(b"\n", 0, self.edits[0].start) + 1

    @cached_property
    def before(self) -> str:
        return self.source.split(b"\n")[self.line - 1].decode(errors="replace").strip()

    @property
    def spoilt(self) -> list[str]:
        """The pieces of the code that it changes."""
        return [self.source[edit.start : edit.end].decode(errors="replace") for edit in self.edits]

    def applied(self) -> bytes:
        source, reached = self.source, len(self.source)
        for edit in sorted(self.edits, reverse=True):
            if edit.end <= reached:  # of two that overlap, the inner one is made
                source, reached = source[: edit.start] + edit.text + source[edit.end :], edit.start
        return source


def faults_in(path: str, source: bytes, old: bytes | None, lines: Collection[int]) -> list[Fault]:
    """First all of one kind in a function at once, which few tests that run it can miss. Then each alone."""
    symbols = [each for each in symbols_of(path, source.decode(errors="replace")) if each.kind in CALLABLES]
    root = syntax_tree(path, source)
    sites = (
        [(kind, edit) for kind, edit in _sites(root, suffix_of(path)) if _row(source, edit) in lines]
        if root
        else []
    )
    sites += (("undo", edit) for edit in _undone(path, source, old, is_code=root is not None))
    groups: dict[tuple[Kind, str], list[_Edit]] = {}
    for kind, edit in sorted(sites, key=lambda site: site[1]):
        function = enclosing(symbols, _row(source, edit))
        groups.setdefault((kind, function.short_name if function else ""), []).append(edit)
    faults = [Fault(path, *key, source, tuple(edits)) for key, edits in groups.items()]
    return faults + [
        Fault(path, *key, source, (edit,)) for key, edits in groups.items() if edits[1:] for edit in edits
    ]


def _row(source: bytes, edit: _Edit) -> int:
    return source.count(b"\n", 0, edit.start) + 1


def _undone(path: str, source: bytes, old: bytes | None, *, is_code: bool) -> Iterator[_Edit]:
    """Taking a definition away would only show that a test names it, so such hunks are left."""
    if old is None:
        yield from () if is_code else [_Edit(0, len(source), b"")]
        return
    now, then = source.splitlines(keepends=True), old.splitlines(keepends=True)
    known = {symbol.name for symbol in symbols_of(path, old.decode(errors="replace"))}
    defining = {
        each.line - 1 for each in symbols_of(path, source.decode(errors="replace")) if each.name not in known
    }
    for tag, first, last, old_first, old_last in SequenceMatcher(None, now, then).get_opcodes():
        if tag != "equal" and not defining.intersection(range(first, last)):
            start = sum(map(len, now[:first]))
            yield _Edit(start, start + sum(map(len, now[first:last])), b"".join(then[old_first:old_last]))


def _sites(root: "Node", suffix: str) -> Iterator[tuple[Kind, _Edit]]:
    pending = [root]
    while pending:
        node = pending.pop()
        is_docstring = node.type == "expression_statement" and node.children[0].type == "string"
        is_tests = node.type == "mod_item" and b"#[test]" in (node.text or b"")
        if not (
            _NO_BEHAVIOUR.search(node.type) or is_docstring or is_tests or _text(node).startswith("require(")
        ):
            for kind, target, text in _changes(node, suffix):
                yield kind, _Edit(target.start_byte, target.end_byte, text.encode(errors="surrogateescape"))
            pending += node.named_children


def _changes(node: "Node", suffix: str) -> Iterator[tuple[Kind, "Node", str]]:
    dynamic, is_python = _WRONG.get(_DIALECTS.get(suffix, "")), suffix == "py"
    if (value := _returned(node, suffix)) is not None:
        if form := dynamic or _wrong_for(value, suffix):
            yield "result", value, form % _text(value)
        if dynamic and value.type in _CALLS:
            yield "call", value, "None" if is_python else "undefined"
    if node.type in ("if_statement", "elif_clause", "if_expression", "ternary_expression") and (
        condition := node.child_by_field_name("condition")
    ):
        text = _text(condition)
        if "let" not in condition.type and "__name__" not in text:
            yield "condition", condition, f"not ({text})" if is_python else f"(!({text}))"
    if node.type in ("raise_statement", "throw_statement") or (
        node.type == "expression_statement"
        and (node.children[0].type in _CALLS or _sets_state(node.children[0]))
    ):
        yield "step", node, "pass" if is_python else "{}"
    if dynamic and node.type in ("argument_list", "arguments") and node.parent and node.parent.type in _CALLS:
        first = next((each for each in node.named_children[:1] if each.type in ("identifier", *_CALLS)), None)
        if first:
            yield "argument", first, dynamic % _text(first)
    if _OPERATIONS.fullmatch(node.type) and node.child_count == 3 and "__name__" not in _text(node):
        sign = node.children[1]
        if other := _SWAPS.get(_text(sign)) or _OPPOSITES.get(_text(sign)):
            yield "operator", sign, other
    if node.type in ("true", "false", "boolean_literal") and (other := _TRUTHS.get(_text(node))):
        yield "number", node, other
    elif re.search(r"integer|int_literal|^number$", node.type) and re.fullmatch(
        r"0|[1-9]\d{,8}", _text(node)
    ):
        yield "number", node, str(int(_text(node)) + 1)
    elif node.type in _STRINGS and "__main__" not in (text := _text(node)):
        # A few letters in, so that a test of how the text starts or what it holds is likely to notice.
        yield (
            "text",
            node,
            re.sub(r"""^([a-zA-Z]{,2}(\"{3}|'{3}|["'`])(\w{,3}(?=\w))?)""", r"\1X", text, count=1),
        )


def _returned(node: "Node", suffix: str) -> "Node | None":
    values = [each for each in node.named_children if "comment" not in each.type]
    if (
        node.type in ("return_statement", "return_expression", "yield")
        and values
        and "yield from" not in _text(node)
    ):
        return values[0].named_children[0] if suffix == "go" else values[0]
    body = node.child_by_field_name("body")
    if node.type == "arrow_function" and body and body.type != "statement_block":
        return body
    last = body.named_children[-1] if node.type == "function_item" and body and body.named_children else None
    return last if last and not _text(last).endswith(";") and "comment" not in last.type else None


def _wrong_for(value: "Node", suffix: str) -> str:
    """By the type that the function declares."""
    function = value.parent
    while function and not _FUNCTION.search(function.type):
        function = function.parent
    fields = (
        (function.child_by_field_name(name) for name in ("result", "return_type", "type")) if function else ()
    )
    declared = next(map(_text, filter(None, fields)), "").lstrip("(").partition(",")[0].split()[-1:] or [""]
    if suffix == "rs" and declared == ["String"]:
        return 'format!("X{}", %s)'
    return next(
        (form for pattern, form in _WRONG_BY_TYPE if re.fullmatch(pattern, declared[0].rstrip(")"))), ""
    )


def _sets_state(node: "Node") -> bool:
    target = node.child_by_field_name("left") if "assignment" in node.type else None
    return (
        target is not None
        and ("augmented" in node.type or target.type != "identifier")
        and "exports" not in _text(target)
    )


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="surrogateescape")
