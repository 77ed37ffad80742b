"""Adding tests to a Python test file in a way that cannot weaken those it has."""

import ast
import re
from collections.abc import Iterator

from hive.gates.static.python import parse
from hive.i18n import english

# pytest applies these to every test in the file.
_AMBIENT = re.compile(r"pytestmark|pytest_\w+|(setup|teardown)(_\w+)?|(setUp|tearDown)Module|__test__|\*")


class Weakening(ValueError):
    """The message says how, for people."""


def with_additions(old: str, offered: str) -> str:
    """The old text, whole, with what is new in `offered`. That may repeat the old or leave it out."""
    if not ((before := parse(old)) and (after := parse(offered))):
        raise Weakening(english("they do not parse"))
    known = set(map(ast.dump, before.body))
    meanings = {name: meaning for node in before.body for name, meaning in _bindings(node)}
    used = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)}
    lines, imports, rest = _lines(offered), list[str](), list[str]()
    for node in after.body:
        if ast.dump(node) in known or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            continue
        bound = list(_bindings(node))
        decorators = getattr(node, "decorator_list", [])
        if not bound or "autouse" in " ".join(map(ast.unparse, decorators)):
            raise Weakening(english("line {line} would affect the old tests", line=node.lineno))
        new = [name for name, meaning in bound if meanings.get(name) != meaning]
        if clashes := [name for name in new if name in meanings or name in used or _AMBIENT.fullmatch(name)]:
            raise Weakening(english("they redefine {name}", name=clashes[0]))
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [alias for alias in node.names if _imported_as(alias) in new]
            if node.names and getattr(node, "module", "") != "__future__":
                imports.append(ast.unparse(node) + "\n")
        else:
            first = min(part.lineno for part in (node, *decorators))
            rest.append("".join(lines[first - 1 : node.end_lineno]).rstrip())
    ends = [node.end_lineno or 0 for node in before.body if isinstance(node, ast.Import | ast.ImportFrom)]
    kept, at = _lines(old.rstrip() + "\n"), max(ends, default=0)
    return "\n\n\n".join(["".join([*kept[:at], *imports, *kept[at:]]).rstrip(), *rest]) + "\n"


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n|.+", text)


def _imported_as(alias: ast.alias) -> str:
    return alias.asname or alias.name


def _bindings(node: ast.stmt) -> Iterator[tuple[str, str]]:
    """The names that a plain definition binds, each with what it then means."""
    match node:
        case ast.Import() | ast.ImportFrom():
            yield from (
                (_imported_as(each), f"{getattr(node, 'module', '')}:{each.name}") for each in node.names
            )
        case (
            ast.FunctionDef(name=name)
            | ast.AsyncFunctionDef(name=name)
            | ast.ClassDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            yield name, ast.dump(node)
