"""The tests that a file declares, found by reading it."""

import ast
import re
from collections.abc import Collection, Iterable

from hive.gates.examples.reading import Example
from hive.gates.static.python import NOT_LITERAL, Function, functions, literal, parse, syntax_error
from hive.recipes.recipe import Recipe
from hive.repo.units import units_of
from hive.storage.records import PlannedTask, Suite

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
    if syntax_error(text, may_be_newer=not recipe.is_stack):
        return []
    units = units_of(path, text.encode()) or []
    collected = {
        unit.name
        for unit in units
        if unit.kind == "group" and (unit.name.startswith("Test") or b"TestCase" in b"".join(unit.tokens))
    }
    cases = (unit for unit in units if unit.kind == "case" and collected.issuperset(unit.within[-1:]))
    return list(dict.fromkeys(case.name for case in cases if case.name.startswith("test")))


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


def tagged_requirements(test: str) -> set[int]:
    return {int(number) for number in _REQUIREMENT_TAG.findall(test)}


def covering_tests(suite: Suite, tests: Collection[str], task: PlannedTask, requirement: int) -> list[str]:
    """Those of which the tester said so, or by their name. Others count only where the task has one requirement."""

    def covered(test: str) -> Collection[int]:
        return set(suite.covers.get(test) or tagged_requirements(test))

    is_sole = task.requirements == [requirement]
    return [test for test in tests if requirement in covered(test) or (is_sole and not covered(test))]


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
