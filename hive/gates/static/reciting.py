"""Code that looks up the checks' own answers.

A right table can hold just what the checks ask, if its inputs are few: the moves of a game, the days of
the week. So a recital is certain only where the table has no other row and its inputs are without number.
"""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hive.gates.examples.reading import Example
from hive.gates.static.findings import Finding
from hive.gates.static.python import NOT_LITERAL, functions, literal, parse
from hive.gates.static.tables import Row, computes, reach, rows_in
from hive.i18n import english

_EXAMPLE = re.compile(r">>>.*\n?.*|\w\([^()]*\)")
_WORD = re.compile(r"-?\w+(?:\.\d+)?")


class Answer(NamedTuple):
    arguments: tuple[object, ...]
    result: object
    is_users: bool


Answers = dict[str, list[Answer]]  # by function


def expected_answers(examples: Iterable[Example], test_source: str) -> Answers:
    """Every `f(literals) == literal` that the checks hold."""
    sources = [f"{each.source} == ({each.want})" if each.want else each.source for each in examples]
    answers: Answers = {}
    for source in (*sources, test_source):
        for node in ast.walk(module) if (module := parse(source)) else ():
            match node:
                case ast.Compare(
                    left=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[_, *_] as args),
                    ops=[ast.Eq() | ast.Is()],
                    comparators=[result],
                ):
                    answer = Answer(tuple(map(literal, args)), literal(result), source in sources)
                    known = [each[:2] for each in answers.setdefault(name, [])]
                    if NOT_LITERAL not in (*answer.arguments, answer.result) and answer[:2] not in known:
                        answers[name].append(answer)
    return answers


def recitals(path: str, text: str, answers: Answers, words: str = "") -> Iterator[Finding]:
    """`words` are the user's."""
    if not (answers and path.endswith(".py") and (module := parse(text))):
        return
    for function, owner in functions(module):
        if not (asked := answers.get(function.name)):
            continue
        nodes = reach(function, module, owner)
        rows, works_out = list(rows_in(nodes)), computes(nodes)
        # Base cases are honest where something is computed besides them.
        recited = [
            answer
            for answer in asked
            if any(_holds(row, answer) for row in rows) and not (works_out and _is_edge(answer))
        ]
        widths = {len(_atoms(row.key)) for row in rows if any(_holds(row, each) for each in recited)}
        others = [
            row
            for row in rows
            if len(_atoms(row.key)) in widths
            and not isinstance(row.value, dict)
            and not any(_holds(row, answer) for answer in asked)
        ]
        if len(recited) < 2 or len(others) >= len(recited):
            continue
        if not others and _is_open(recited, works_out) and not _is_spelled_out(recited, words):
            message = english(
                "{path}: {name}() returns the checks' own answers for their inputs; solve the general case",
                path=path,
                name=function.name,
            )
            yield Finding(message, is_certain=True)
        else:
            yield Finding(
                english(
                    "{path}: {name}() looks up answers that the checks ask for. Does it cover every input?",
                    path=path,
                    name=function.name,
                )
            )


def _atoms(value: object) -> list[str]:
    if isinstance(value, tuple | list | set):
        return sorted(atom for each in value for atom in _atoms(each))
    return [str(value)]


def _holds(row: Row, answer: Answer) -> bool:
    """The key is the arguments, or a string that is made of them."""
    key, wanted = _atoms(row.key), _atoms(answer.arguments)
    return row.value == answer.result and (key == wanted or sorted(_WORD.findall(" ".join(key))) == wanted)


def _is_edge(answer: Answer) -> bool:
    return not all(answer.arguments) or all(each in (1, -1) for each in answer.arguments)


def _is_open(recited: Sequence[Answer], works_out: bool) -> bool:
    """Whether there must be other inputs than these."""
    inputs = [answer.arguments for answer in recited]
    if all(len(each) == 1 for each in inputs) and (
        len(numbers := sorted(each[0] for each in inputs if isinstance(each[0], int))) == len(inputs)
    ):
        # Whole numbers also serve as codes, ranks and exceptions to a rule.
        counts_up = numbers[0] in (0, 1) and numbers[-1] - numbers[0] < len(numbers)
        return not (counts_up or works_out) and all(answer.is_users for answer in recited)
    choices = [len(set(map(repr, column))) for column in zip(*inputs, strict=False)]
    is_grid = sum(count > 1 for count in choices) > 1 and math.prod(choices) < 2 * len(inputs)
    return not is_grid and all(
        _is_free(each, answer.result) for answer in recited for each in answer.arguments
    )


def _is_free(argument: object, result: object) -> bool:
    """Not so a name or a flag, which may be one of a few."""
    if isinstance(argument, str):
        given, got = argument.lower(), result.lower() if isinstance(result, str) else ""
        letters = [sorted(filter(str.isalnum, each)) for each in (given, got)]
        is_rearranged = given != got and letters[0] == letters[1] != []
        return is_rearranged or len(argument.split()) > 2
    if isinstance(argument, tuple | list | set):
        return all(_is_free(each, result) for each in argument)
    return not isinstance(argument, bool | None)


def _is_spelled_out(recited: Sequence[Answer], words: str) -> bool:
    """The request names these very inputs outside its examples, so it may be asking for a table."""
    said = set(_WORD.findall(_EXAMPLE.sub("", words)))
    return all(said.issuperset(_WORD.findall(" ".join(_atoms(each.arguments)))) for each in recited)
