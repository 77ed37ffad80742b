"""The fixed answers that a Python function can look up, in whatever form they are written."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from hive.gates.static.python import NOT_LITERAL, Function, literal


class Row(NamedTuple):
    key: tuple[object, ...]
    value: object


def reach(function: Function, module: ast.Module, owner: ast.ClassDef | None) -> list[ast.AST]:
    """Every node of the function, and of the tables and helpers in its file that it leads to."""
    defined: dict[str, list[ast.AST]] = {}
    for statement in (*module.body, *(owner.body if owner else ())):
        if isinstance(statement, Function):
            defined.setdefault(statement.name, []).append(statement)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            for name in (_name(each) for target in targets for each in ast.walk(target)):
                defined.setdefault(name, []).append(statement)
    for name in ("", function.name):
        defined.pop(name, None)
    nodes = list(ast.walk(function))
    for node in nodes:
        nodes += (each for found in defined.pop(_name(node), ()) for each in ast.walk(found))
    return nodes


def rows_in(nodes: list[ast.AST]) -> Iterator[Row]:
    return (
        row for node in nodes for row in _rows(node) if row.key and NOT_LITERAL not in (*row.key, row.value)
    )


def computes(nodes: list[ast.AST]) -> bool:
    """Whether it works anything out, besides looking up."""
    return any(
        isinstance(node, ast.BinOp | ast.AugAssign | ast.While | ast.ListComp)
        or (isinstance(node, ast.Call) and not _looks_up(_name(node.func)))
        for node in nodes
    )


def _looks_up(callee: str) -> bool:
    return callee in ("get", "dict", "tuple", "items", "next") or callee.endswith("Error")


def _name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _rows(node: ast.AST) -> Iterator[Row]:
    match node:
        case (
            ast.If(test=test, body=[ast.Return(value=ast.expr() as value) | ast.Assign(value=value)])
            | ast.IfExp(test=test, body=value)
        ):
            yield Row(tuple(_compared(test)), literal(value))
        case ast.match_case(body=[ast.Return(value=ast.expr() as value) | ast.Assign(value=value)]):
            fixed = (each.value for each in ast.walk(node.pattern) if isinstance(each, ast.MatchValue))
            yield Row((*map(literal, fixed), *_compared(node.guard)), literal(value))
        case ast.Dict():
            yield from _entries(node, ())
        case ast.Assign(targets=[ast.Subscript(slice=key)], value=value):
            yield Row((literal(key),), literal(value))
        case ast.List(elts=rows) | ast.Tuple(elts=rows) | ast.Set(elts=rows):
            cells = [row.elts for row in rows if isinstance(row, ast.Tuple | ast.List) and row.elts]
            if len(cells) == len(rows) > 1:
                yield from (Row(tuple(map(literal, row[:-1])), literal(row[-1])) for row in cells)


def _entries(table: ast.Dict, outer: tuple[object, ...]) -> Iterator[Row]:
    for key, value in zip(table.keys, table.values, strict=True):
        keys = (*outer, literal(key) if key else NOT_LITERAL)
        yield Row(keys, literal(value))
        if isinstance(value, ast.Dict):
            yield from _entries(value, keys)


def _compared(test: ast.expr | None) -> Iterator[object]:
    for node in ast.walk(test) if test else ():
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.Is):
            sides = map(literal, (node.left, node.comparators[0]))
            yield from (side for side in sides if side is not NOT_LITERAL)
