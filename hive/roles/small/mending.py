"""Slips in a small model's Python that code can put right, which is cheaper than another sample."""

import ast
import builtins
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import takewhile

from hive.gates.static.python import Function, free_names, parse

# In this order, so that `Counter` is the class and not its type alias.
_USUAL_MODULES = ("collections", "typing", "itertools", "functools", "math")
_MODULES = sys.stdlib_module_names | {"pytest"}
_CODE_BLOCK = re.compile(r"^[ \t]*```(?:py|python3?)?[ \t]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)


def mended(code: str, request: str = "") -> str:
    """`code` with the imports that it forgot, and with the request's own helpers if it calls them."""
    module = parse(code)
    if not module or any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(module)):
        return code
    given, helpers = dict(_finished_functions(request)), dict[str, str]()
    while wanted := sorted(_undefined("\n".join([code, *helpers.values()])) & given.keys() - helpers.keys()):
        helpers |= {name: given[name] for name in wanted}
    imports = sorted(_imports_for("\n".join([code, *helpers.values()])))
    lines = re.findall(r".*\n|.+", code)
    top = _end_of(module, _is_preamble) or int(code.startswith("#!"))
    definitions = max(top, _end_of(module, _is_heading))
    if helpers:
        lines[definitions:definitions] = [f"\n\n{text}\n" for text in helpers.values()] + ["\n\n"]
    if imports:
        lines[top:top] = [*imports, "\n\n" if top == definitions and not helpers else ""]
    return "".join(lines).lstrip("\n") if imports or helpers else code


def _undefined(code: str) -> set[str]:
    return free_names(parse(code) or ast.Module([], [])) - set(dir(builtins))


def _imports_for(code: str) -> Iterator[str]:
    names = {name for name in _undefined(code) if not name.startswith("_")}
    dotted = {name for name in names & _MODULES if re.search(rf"\b{name}\.\w", code)}
    yield from (f"import {name}\n" for name in dotted)
    # A lone `e` or `count` is more likely a variable that was never set.
    names = {name for name in names - dotted if name[0].isupper() or re.search(rf"\b{name}\(", code)}
    for source in _USUAL_MODULES:
        module = import_module(source)
        if found := names & set(getattr(module, "__all__", dir(module))):
            yield f"from {source} import {', '.join(sorted(found))}\n"
            names -= found


def _finished_functions(request: str) -> Iterator[tuple[str, str]]:
    for block in map(textwrap.dedent, _CODE_BLOCK.findall(request.replace("\r\n", "\n"))):
        for node in module.body if (module := parse(block)) else ():
            if isinstance(node, Function) and not node.decorator_list and _has_a_body(node):
                yield node.name, ast.get_source_segment(block, node) or ""


def _has_a_body(function: Function) -> bool:
    return not all(isinstance(node, ast.Pass | ast.Raise) or _is_constant(node) for node in function.body)


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_preamble(node: ast.stmt) -> bool:
    return _is_constant(node) or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _is_heading(node: ast.stmt) -> bool:
    return _is_constant(node) or isinstance(node, ast.Import | ast.ImportFrom)


def _end_of(module: ast.Module, belongs: Callable[[ast.stmt], bool]) -> int:
    """The number of lines that the module's first statements of one kind take."""
    return max((node.end_lineno or 0 for node in takewhile(belongs, module.body)), default=0)
