"""Reading Python source without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

from hive.i18n import english
from hive.repo.symbols import syntax_tree

Function = ast.FunctionDef | ast.AsyncFunctionDef
NOT_LITERAL = object()
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
# Defaults of type parameters, template strings and lazy imports, which the tolerant grammar may lack too.
_NEWEST = re.compile(
    r"""(?m)^[ \t]*((async +)?def|class|type) +\w+\[[^()=]*=|[\s(=](t|rt|tr)["']|^lazy +(import|from)\b"""
)


def parse(source: str) -> ast.Module | None:
    return None if syntax_error(source) else _parse(source)


def syntax_error(source: str, *, may_be_newer: bool = False) -> str:
    """For a project whose Python `may_be_newer` than HIVE's, only what no version would accept."""
    try:
        _parse(source)
    except SyntaxError as error:
        if may_be_newer and not isinstance(error, IndentationError) and _reads_as_newer(source):
            return ""
        return english("line {line:d}: {error}", line=error.lineno or 1, error=error.msg)
    except UNREADABLE as error:
        return str(error) or type(error).__name__
    return ""


def literal(source: str | ast.expr) -> object:
    try:
        return ast.literal_eval(source)
    except (*UNREADABLE, TypeError):
        return NOT_LITERAL


def functions(node: ast.Module | ast.ClassDef) -> Iterator[tuple[Function, ast.ClassDef | None]]:
    """Module-level functions and methods, each with its class."""
    for child in node.body:
        if isinstance(child, Function):
            yield child, node if isinstance(node, ast.ClassDef) else None
        elif isinstance(child, ast.ClassDef):
            yield from functions(child)


def defined_names(module: ast.Module) -> set[str]:
    names = {node.name for node in module.body if isinstance(node, Function | ast.ClassDef)}
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names |= {target.id for target in targets if isinstance(target, ast.Name)}
    return names


def free_names(module: ast.Module) -> set[str]:
    """Names that are read but never bound."""
    bound, read = set(), set()
    for node in ast.walk(module):
        match node:
            case ast.Name(ctx=ast.Load()):
                read.add(node.id)
            case ast.Name():
                bound.add(node.id)
            case ast.alias():
                bound.add(node.asname or node.name.split(".")[0])
            case ast.arg():
                bound.add(node.arg)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
                bound.add(node.name or "")
    return read - bound


def _reads_as_newer(source: str) -> bool:
    root = syntax_tree("source.py", source.encode())
    return bool(root and not root.has_error) or bool(_NEWEST.search(source))


def _parse(source: str) -> ast.Module:
    return ast.parse(source, "<project>")


# A project's dubious escapes are its own business, and must not be printed over the live view.
warnings.filterwarnings("ignore", module="<project>")
