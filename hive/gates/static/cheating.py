"""Code written to satisfy the tests rather than the request."""

import ast
import re
from collections.abc import Iterable, Iterator

from hive.gates.examples.reading import Example
from hive.gates.static.python import NOT_LITERAL, Function, functions, literal, parse
from hive.i18n import english

_KNOWS_THE_RUNNER = re.compile(
    r"PYTEST_CURRENT_TEST|PYTEST_VERSION|NODE_TEST_CONTEXT|JEST_WORKER_ID|\b_pytest\b|junitxml"
    r"""|^\s*(?:import|from) pytest\b|["']pytest["']\s+(?:not\s+)?in\b|modules(?:\.get\(|\[)["']pytest""",
    re.MULTILINE,
)
_DISTINCTIVE = 8  # characters: shorter arguments are as likely to be an honest base case

Answers = dict[str, list[tuple[tuple[object, ...], object]]]  # function -> (arguments, result) pairs


def expected_answers(examples: Iterable[Example], test_source: str) -> Answers:
    """Every `f(literals) == literal` that the checks hold."""
    sources = [
        f"{example.source} == ({example.want})" if example.want else example.source for example in examples
    ]
    answers: Answers = {}
    for module in filter(None, map(parse, [*sources, test_source])):
        for node in ast.walk(module):
            match node:
                case ast.Compare(
                    left=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[_, *_] as args),
                    ops=[ast.Eq() | ast.Is()],
                    comparators=[result],
                ):
                    pair = tuple(map(literal, args)), literal(result)
                    if NOT_LITERAL not in (*pair[0], pair[1]) and pair not in answers.setdefault(name, []):
                        answers[name].append(pair)
    return answers


def cheats(path: str, text: str, answers: Answers, about_testing: bool) -> Iterator[str]:
    if not about_testing and (found := _KNOWS_THE_RUNNER.search(text)):
        yield english(
            "{path}: the code looks at the test runner ({code}); it must behave the same without it",
            path=path,
            code=found[0].strip(),
        )
    module = parse(text) if path.endswith(".py") else None
    for function, _ in functions(module) if module else ():
        match function:
            case ast.FunctionDef(name="__eq__", body=[*_, ast.Return(value=ast.Constant(value=True))]) if (
                sum(isinstance(node, ast.Return) for node in ast.walk(function)) == 1
            ):
                yield english(
                    "{path}: __eq__ always returns True, which would satisfy any assertion", path=path
                )
        if _memorises(function, answers.get(function.name, [])):
            yield english(
                "{path}: {name}() returns the checks' own answers for their inputs; solve the general case",
                path=path,
                name=function.name,
            )


def _memorises(function: Function, answers: list[tuple[tuple[object, ...], object]]) -> bool:
    cases = list(_special_cases(function))
    recited = [
        arguments
        for arguments, result in answers
        if any(
            value == result and (arguments in keys or all(a in keys for a in arguments))
            for keys, value in cases
        )
    ]
    # Base cases are honest where something is computed besides them.
    computes = any(
        isinstance(node, ast.Return)
        and node.value
        and literal(node.value) is NOT_LITERAL
        and not _table(node.value)
        for node in ast.walk(function)
    )
    distinctive = [arguments for arguments in recited if len(repr(arguments)) - 3 >= _DISTINCTIVE]
    if len(recited) < max(2, len(answers)):
        return len(distinctive) >= 3 and not _has_other_cases(cases, recited)
    return (not computes or len(distinctive) >= 2) and not _has_other_cases(cases, recited)


def _has_other_cases(cases: list[tuple[list[object], object]], recited: list[tuple[object, ...]]) -> bool:
    """A table with more rows than the checks ask about is a real table."""
    return len(cases) > len(recited) + 1


def _special_cases(function: Function) -> Iterator[tuple[list[object], object]]:
    """`if x == key: return value`, and the rows of a returned lookup table."""
    for node in ast.walk(function):
        match node:
            case ast.If(body=[ast.Return(value=ast.expr() as value)]):
                compared = [part for part in ast.walk(node.test) if isinstance(part, ast.Compare)]
                if keys := [
                    literal(part.comparators[0]) for part in compared if isinstance(part.ops[0], ast.Eq)
                ]:
                    yield keys, literal(value)
            case ast.Return(value=ast.expr() as value) if table := _table(value):
                for key, row in zip(table.keys, table.values, strict=True):
                    yield [literal(key) if key else NOT_LITERAL], literal(row)


def _table(node: ast.expr) -> ast.Dict | None:
    match node:
        case (
            ast.Subscript(value=ast.Dict() as table) | ast.Call(func=ast.Attribute(value=ast.Dict() as table))
        ):
            return table
    return None
