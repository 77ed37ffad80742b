"""Inputs near the user's examples, on which two solutions can be compared without knowing the answers."""

import ast
import json
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from hive.gates.examples.reading import Example
from hive.gates.examples.rendering import find_homes
from hive.gates.static.python import NOT_LITERAL, literal, parse
from hive.recipes.checkouts import InstallError
from hive.recipes.environments import Environments
from hive.recipes.manifests import module_name
from hive.workspace.trees import Tree

CRASH = "crash"
_PROBES = 40
_ASK = """
import contextlib, io, json, signal, sys
imports, calls = json.loads(sys.argv[1])
def late(*_): raise TimeoutError
signal.signal(signal.SIGALRM, late)
names, answers = {}, []
with contextlib.redirect_stdout(io.StringIO()):
    exec(imports, names)
    for call in calls:
        signal.setitimer(signal.ITIMER_REAL, 1)
        try:
            value = eval(call, names)
            answers.append(repr(round(value, 6) if isinstance(value, float) else value)[:200])
        except BaseException:
            answers.append("crash")
        signal.setitimer(signal.ITIMER_REAL, 0)
print(json.dumps(answers))
"""


def probes_from(examples: Iterable[Example]) -> list[str]:
    """Calls like the examples', with their arguments shortened, reordered or mixed. Always the same ones."""
    calls = [call for example in examples if (call := _plain_call(example.source))]
    numbers = [number for _, arguments in calls for number in _numbers(arguments)]
    chance, probes = random.Random(0), dict[str, None]()
    for _ in range(_PROBES * 4 if calls else 0):
        name, arguments = chance.choice(calls)
        varied, position = list(arguments), chance.randrange(len(arguments))
        for _ in range(chance.randint(1, 2)):
            varied[position] = _varied(varied[position], numbers, chance)
        if varied != arguments:
            probes[f"{name}({', '.join(map(repr, varied))})"] = None
    return list(probes)[:_PROBES]


def answers_to(probes: list[str], environments: Environments, tree: Tree, origin: Tree) -> list[str]:
    homes = find_homes(
        {probe.partition("(")[0] for probe in probes},
        tree,
        environments.recipe.is_test,
        tree.changes_since(origin),
    )
    imports = "\n".join(f"from {module_name(path)} import {name}" for name, path in homes.items())
    with suppress(InstallError, ValueError, TypeError), environments.set_up(tree) as checkout:
        done = checkout.run('python -c "$ASK" "$CALLS"', ASK=_ASK, CALLS=json.dumps([imports, probes]))
        if len(answers := [str(answer) for answer in json.loads(done.stdout)]) == len(probes):
            return answers
    return [CRASH] * len(probes)


def _plain_call(source: str) -> tuple[str, list[Any]] | None:
    module = parse(source) if len(source) < 1000 else None
    for node in ast.walk(module) if module else ():
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args and not node.keywords:
            arguments = [literal(argument) for argument in node.args]
            if all(argument is not NOT_LITERAL for argument in arguments):
                return node.func.id, arguments
    return None


def _numbers(value: Any) -> Iterator[int | float]:
    if type(value) in (int, float):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _numbers(item)


def _varied(value: Any, numbers: list[int | float], chance: random.Random, *, nested: bool = False) -> Any:
    if type(value) in (int, float):
        return chance.choice([value + 1, *(number for number in numbers if type(number) is type(value))])
    if not (isinstance(value, str | list | tuple) and value):
        return value
    items = list(value) if not isinstance(value, str) or " " not in value else value.split(" ")
    position = chance.randrange(len(items))
    # An inner pair or row keeps its shape, so that the input is likely to stay a valid one.
    if not isinstance(value, str) and (nested or chance.random() < 0.5):
        items[position] = _varied(items[position], numbers, chance, nested=True)
    else:
        shuffled = chance.sample(items, len(items))
        items = chance.choice([items[:position], items[position:], [*items, items[position]], shuffled])
    return (" " if " " in value else "").join(items) if isinstance(value, str) else type(value)(items)
