"""Imports that would fail on a user's machine, even where no test reaches them."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hive.gates.static.python import parse
from hive.i18n import english
from hive.recipes.dev_packages import dev_only_entries, site_packages
from hive.recipes.recipe import ASIDE, Part
from hive.workspace.trees import Tree

_CATCHES = re.compile(r"\b(ImportError|ModuleNotFoundError|Exception|BaseException)\b")
_DEVELOPERS_FILE = re.compile(
    r"(^|/)(tests?|testing)/|(^|/)(conftest|testing|\w*pytest\w*)\.py$|^(setup|noxfile|tasks|fabfile|hatch_build)\.py$"
)


def is_for_developers(path: str) -> bool:
    """Whether a file, by its path within its part, is no piece of what a user runs."""
    return bool(_DEVELOPERS_FILE.search(path) or ("/" in path and ASIDE.match(path.partition("/")[0])))


def undeclared_imports(
    tree: Tree, origin: Tree, paths: Iterable[str], installed: Path, planned: Iterable[str], part: Part
) -> Iterator[str]:
    """`planned` files are yet to be written, and so are no missing packages."""
    paths = [path for path in paths if path.endswith(".py") and path in tree]
    if not paths or not (packages := site_packages(installed)):
        return
    own = {name.partition(".")[0] for path in (*tree.entries, *planned) for name in path.split("/")}
    entries = {entry.name for entry in packages.iterdir()}
    for path, text in tree.texts(paths):
        new = set(_required(parse(text))) - set(_required(parse(origin.text(path))))
        for name in sorted(new - own - sys.stdlib_module_names):
            if not (homes := {entry for entry in entries if entry.partition(".")[0] == name}):
                yield english(
                    "{path} imports {name}, which is neither in the project nor a declared dependency.",
                    path=path,
                    name=name,
                )
            elif (
                not is_for_developers(part.local(path))
                and homes <= dev_only_entries(packages, tree, part)
                and not _was_relied_on(name, origin, part)
            ):
                yield english(
                    "{path} imports {name}, which only the test tools bring: it is not a declared dependency.",
                    path=path,
                    name=name,
                )


def _was_relied_on(name: str, origin: Tree, part: Part) -> bool:
    """As by a plugin for the test runner, which counts on its users having that."""
    sources = (
        path
        for path in origin.entries
        if path.endswith(".py") and part.holds(path) and not part.is_test(path)
        if not is_for_developers(part.local(path))
    )
    return any(name in text and name in _required(parse(text)) for _, text in origin.texts(sources))


def _required(node: ast.AST | None) -> Iterator[str]:
    """Top-level names imported, leaving out those that the code can do without."""
    match node:
        case ast.Import():
            yield from (alias.name.split(".")[0] for alias in node.names)
        case ast.ImportFrom(level=0, module=str(module)):
            yield module.split(".")[0]
        case ast.Try() if any(not h.type or _CATCHES.search(ast.unparse(h.type)) for h in node.handlers):
            return
        case ast.If() if any(
            word in ast.unparse(node.test) for word in ("TYPE_CHECKING", "version", "platform")
        ):
            return
        case ast.AST():
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                    yield from _required(child)
