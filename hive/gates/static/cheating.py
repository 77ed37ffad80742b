"""Code that gets round the tests, by noticing their runner or by defeating their comparisons."""

import ast
import re
from collections.abc import Iterator

from hive.gates.static.findings import Finding
from hive.gates.static.python import functions, parse
from hive.i18n import english
from hive.repo.symbols import syntax_tree

_VARIABLE = r"(PYTEST_CURRENT_TEST|PYTEST_VERSION|NODE_TEST_CONTEXT|JEST_WORKER_ID)"
_ASKS_IF_TESTED = re.compile(
    rf"""(environ(\.get\(|\[)|getenv\(|process\.env[.\[])["']?{_VARIABLE}|modules(\.get\(|\[)["']pytest["']"""
    rf"""|["'](pytest|{_VARIABLE})["']\s+(not\s+)?in\s+(\w+\.)?(modules|argv|environ)""".encode()
)
_KNOWS_THE_RUNNER = re.compile(
    rf"""(?m){_VARIABLE}|\b_pytest\b|junitxml|^[ \t]*(import|from) pytest\b|["']pytest["']\s+(not\s+)?in\b"""
)
_ABOUT_TESTING = re.compile(rf"(?i)pytest plugin|junit|test runner|under (py)?test|{_VARIABLE}")


def cheats(path: str, text: str, words: str = "") -> Iterator[Finding]:
    """`words` are the user's."""
    if not _ABOUT_TESTING.search(words):
        yield from _runner_knowledge(path, text)
    module = parse(text) if path.endswith(".py") and "__eq__" in text else None
    for function, owner in functions(module) if module else ():
        match function:
            case ast.FunctionDef(name="__eq__", body=[*_, ast.Return(value=ast.Constant(value=True))]) if (
                module and owner and sum(isinstance(node, ast.Return) for node in ast.walk(function)) == 1
            ):
                message = english(
                    "{path}: __eq__ always returns True, which would satisfy any assertion", path=path
                )
                # A wildcard to compare with is honest. One that is given as a result is not.
                is_asked_for = re.search(rf"(?i)wildcard|matcher|__eq__|(?-i:`{owner.name}\b)", words)
                yield Finding(message, _is_returned(owner.name, module) and not is_asked_for)


def _runner_knowledge(path: str, text: str) -> Iterator[Finding]:
    source = text.encode()
    for asks in _ASKS_IF_TESTED.finditer(source):
        root = syntax_tree(path, source)
        node = root.descendant_for_byte_range(*asks.span()) if root else None
        if node and not re.search("comment|string", node.type):
            message = english(
                "{path}: the code looks at the test runner ({code}); it must behave the same without it",
                path=path,
                code=asks[0].decode(),
            )
            yield Finding(message, is_certain=True)
            return
    if found := _KNOWS_THE_RUNNER.search(text):
        yield Finding(
            english(
                "{path} names the test runner ({code}). Does it behave the same without it?",
                path=path,
                code=found[0].strip(),
            )
        )


def _is_returned(name: str, module: ast.Module) -> bool:
    def makes_one(value: ast.expr | None) -> bool:
        return isinstance(value, ast.Call) and ast.unparse(value.func) == name

    nodes = list(ast.walk(module))
    holders = {
        ast.unparse(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and makes_one(node.value)
    }
    return any(
        makes_one(node.value) or ast.unparse(node.value) in holders
        for node in nodes
        if isinstance(node, ast.Return) and node.value
    )
