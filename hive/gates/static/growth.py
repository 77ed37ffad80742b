"""Whether a changed test only asks more: it gained rows in its table of cases, or steps after its last one."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hive.repo.units import Unit, speaks_of_skipping, tokens_of

if TYPE_CHECKING:
    from tree_sitter import Node

_LISTS = ("list", "tuple", "array", "literal_value", "element_value_array_initializer")
# What stands before a list of cases. Any other list may be an expected value, where a new row is a change.
_TABLE_HEAD = re.compile(
    rb"(?s)(parametrize\(\s*(?:[\"'][^\"']*[\"']|[(\[][^()\[\]]*[)\]])\s*,\s*(argvalues=)?|\.each\(\s*"
    rb"|@(Csv|Value)Source\(\s*(\w+\s*=\s*)?"
    rb"|\b(?i:(test_?)?cases|tests|range)\s*(:?=\s*)?((\[\]|map\[string\])(struct\s*\{[^{}]*\}|\w+))?)\Z"
)
_HEAD_BYTES = 2000
# These act on the steps before them.
_REACHES_BACK = frozenset((b"yield", b"function", b"var", b"global", b"xfail"))


def only_grew(old: Unit, new: Unit) -> bool:
    if not (old.node and new.node and old.kind == new.kind and old.marks == new.marks):
        return False
    old_steps, new_steps = (
        _steps(unit.node) if unit.kind == "case" and unit.node else [] for unit in (old, new)
    )
    added = new_steps[len(old_steps) :]
    if any(_REACHES_BACK.intersection(tokens_of(step)) for step in added):
        return False
    old_rows, new_rows = list(_rows(old.node)), list(_rows(new.node))
    unmatched = [tokens_of(row) for row in reversed(old_rows)]
    for row in new_rows:
        if unmatched and tokens_of(row) == unmatched[-1]:
            unmatched.pop()
        else:
            added.append(row)
    is_skipping = any(speaks_of_skipping(tokens_of(each)) for each in added)
    return not is_skipping and tokens_of(new.node, added) == tokens_of(old.node)


def _steps(case: "Node") -> list["Node"]:
    """The statements of the first body in it."""
    nodes = [case]
    for node in nodes:
        if node.type in ("block", "statement_block"):
            steps = [each for each in node.named_children if "comment" not in each.type]
            steps = steps[0].named_children if steps and steps[0].type == "statement_list" else steps
            return [step for step in steps if tokens_of(step)]
        nodes += node.named_children
    return []


def _rows(top: "Node") -> Iterator["Node"]:
    source, pending = top.text or b"", [top]
    while pending:
        node = pending.pop()
        at = node.start_byte - top.start_byte
        if node.type in _LISTS and _TABLE_HEAD.search(source, max(0, at - _HEAD_BYTES), at):
            yield from (row for row in node.named_children if "comment" not in row.type)
        elif node.type == "method_invocation" and (node.text or b"").startswith(b"Arguments.of("):
            yield node
        else:
            pending += reversed(node.named_children)
