"""Imports that would fail on a user's machine, even where no test reaches them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hive.gates.static.python import parse
from hive.i18n import english
from hive.recipes.manifests import python_requirements
from hive.recipes.recipe import Part
from hive.workspace.trees import Tree

# Present for the test runner's sake, and so absent from a plain install.
_RUNNER_BRINGS = {"iniconfig", "packaging", "pluggy", "pygments"}


def undeclared_imports(
    tree: Tree, origin: Tree, paths: Iterable[str], installed: Path, planned: Iterable[str], part: Part
) -> Iterator[str]:
    """`planned` files are yet to be written, and so are no missing packages."""
    paths = [path for path in paths if path.endswith(".py") and path in tree]
    site_packages = list(installed.glob("lib/python*/site-packages/*"))
    if not paths or not site_packages:
        return
    available = {entry.name.split(".")[0] for entry in site_packages}
    available -= set() if not part.install or python_requirements(tree) else _RUNNER_BRINGS
    available |= {name.partition(".")[0] for path in (*tree.entries, *planned) for name in path.split("/")}
    for path, text in tree.texts(paths):
        new = set(_required(parse(text))) - set(_required(parse(origin.text(path))))
        for name in sorted(new - available - sys.stdlib_module_names):
            yield english(
                "{path} imports {name}, which is neither in the project nor a declared dependency.",
                path=path,
                name=name,
            )


def _required(node: ast.AST | None) -> Iterator[str]:
    """Top-level names imported, leaving out those that the code can do without."""
    match node:
        case ast.Import():
            yield from (alias.name.split(".")[0] for alias in node.names)
        case ast.ImportFrom(level=0, module=str(module)):
            yield module.split(".")[0]
        case ast.Try() if any(not h.type or "Error" in ast.unparse(h.type) for h in node.handlers):
            return
        case ast.If() if any(
            word in ast.unparse(node.test) for word in ("TYPE_CHECKING", "version", "platform")
        ):
            return
        case ast.AST():
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                    yield from _required(child)
