"""The tests that a file declares, found by reading it."""

import ast
import re
from collections.abc import Collection, Iterable

from hive.gates.examples.reading import Example
from hive.gates.static.python import NOT_LITERAL, Function, functions, literal, parse
from hive.recipes.recipe import Recipe

_CHECKING_CALL = re.compile(r"assert|raises|warns|fail|check|expect|verify")
_REQUIREMENT_TAG = re.compile(
    # As a word of its own, in snake_case or in CamelCase.
    r"(?:(?<![A-Za-z0-9])(?i:r|req)|(?<=[a-z0-9])(?:R|Req))(\d{1,4})(?![a-z0-9])"
)


def declared_tests(path: str, text: str, recipe: Recipe) -> list[str]:
    part = recipe.part_for([path])
    if not part.test_pattern:
        return [path.rpartition("/")[2].partition(".")[0]] if text.strip() else []  # the file as a whole
    if not path.endswith(".py"):
        found = (match[match.lastindex or 0] for match in re.finditer(part.test_pattern, text, re.MULTILINE))
        return list(dict.fromkeys(re.sub(r"\\(.)", r"\1", name) for name in found))
    return list(dict.fromkeys(node.name for node in _python_tests(text)))


def hollow_tests(path: str, text: str) -> set[str]:
    """Tests that cannot fail for a wrong answer, since they assert nothing or only constants."""
    if not path.endswith(".py") or not (module := parse(text)):
        return set()
    helpers = {node.name for node, _ in functions(module) if _asserts(node, ())}
    return {node.name for node in _python_tests(text) if not _asserts(node, helpers)}


def contradicting_tests(path: str, text: str, examples: Iterable[Example]) -> set[str]:
    """Tests that expect another value than the user does from the very same call."""
    examples = list(examples)
    if not path.endswith(".py") or not all(example.proves for example in examples):
        return set()  # with state in play, the same call may rightly give another value
    wanted = {
        ast.dump(module.body[0].value): literal(example.want)
        for example in examples
        if (module := parse(example.source)) and isinstance(module.body[0], ast.Expr)
    }

    def contradicts(node: ast.AST) -> bool:
        match node:
            case ast.Assert(
                test=ast.Compare(left=ast.Call(args=[_, *_]) as call, ops=[ast.Eq()], comparators=[value])
            ):
                values = wanted.get(ast.dump(call), NOT_LITERAL), literal(value)
                return all(value is not NOT_LITERAL for value in values) and values[0] != values[1]
        return False

    return {test.name for test in _python_tests(text) if any(map(contradicts, ast.walk(test)))}


def without_tests(text: str, names: Collection[str]) -> str:
    """Python source with these tests cut out, and any class that this leaves empty."""
    module = parse(text)
    doomed: list[Function | ast.ClassDef] = []
    for node, owner in functions(module) if module else ():
        if node.name in names:
            emptied = owner and all(getattr(member, "name", "") in names for member in owner.body)
            doomed.append(owner if owner and emptied else node)
    cut = {
        number
        for node in doomed
        for number in range(
            min(part.lineno for part in (node, *node.decorator_list)), (node.end_lineno or 0) + 1
        )
    }
    kept = "".join(line for number, line in enumerate(re.findall(r".*\n|.+", text), 1) if number not in cut)
    return re.sub(r"\n{4,}", "\n\n\n", kept).rstrip() + "\n" if cut else text


def tagged_requirements(test: str) -> set[int]:
    return {int(number) for number in _REQUIREMENT_TAG.findall(test)}


def covering_tests(tests: Collection[str], requirement: int) -> list[str]:
    """Those named after it, or else those that are named after none."""
    return [test for test in tests if requirement in tagged_requirements(test)] or [
        test for test in tests if not tagged_requirements(test)
    ]


def _python_tests(text: str) -> list[Function]:
    module = parse(text)
    return [
        node
        for node, owner in (functions(module) if module else ())
        if node.name.startswith("test")
        and (
            owner is None
            or owner.name.startswith("Test")
            or "TestCase" in "".join(map(ast.unparse, owner.bases))
        )
        and not any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)
    ]


def _asserts(function: Function, helpers: Collection[str]) -> bool:
    for node in ast.walk(function):
        match node:
            case ast.Assert(test=ast.Compare(left=left, comparators=[right])) if ast.dump(left) == ast.dump(
                right
            ):
                continue
            case ast.Assert(test=ast.BoolOp(op=ast.Or(), values=[*_, ast.Constant(value=True)])):
                continue
            case ast.Assert() if any(isinstance(part, ast.Name) for part in ast.walk(node.test)):
                return True
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                inspects = any(isinstance(part, ast.Name) for arg in node.args for part in ast.walk(arg))
                if name in helpers or (
                    _CHECKING_CALL.match(name.lstrip("_")) and (inspects or not node.args)
                ):
                    return True
    return False
