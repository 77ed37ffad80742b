"""Breaking new work on purpose, until each requirement's tests or commands have noticed."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hive.gates.dynamic.planned import succeeds
from hive.gates.strength.trials import Trial
from hive.i18n import english
from hive.recipes.cases import Case
from hive.recipes.environments import Environments
from hive.repo.sabotage import KINDS, Fault, faults_in
from hive.storage.records import Sabotage, Survivor
from hive.text import one_line
from hive.workspace.trees import Tree

_MOST_SURVIVORS = 12
_DID_NOT_LOAD = re.compile(
    r"\b(Import|ModuleNotFound|Syntax|Indentation|Name|Reference)Error\b|Cannot find module"
)
_CRASH = re.compile(
    r"(?m)^(E +)?[\w.]*(?<!Assertion)(?<!AssertionFailed)(Error|Exception)\b|panic: runtime error"
)
_ASSERTION = re.compile(r"Assertion(Failed)?Error|ComparisonFailure|(?m:^E +(assert |Failed: ))|\bexpect\(")
_DESCRIPTIONS = {
    "result": english("a wrong value is returned"),
    "undo": english("the change is undone"),
    "text": english("the text is altered"),
    "condition": english("the condition is flipped"),
    "step": english("the step is left out"),
    "argument": english("a wrong value is passed"),
    "operator": english("the operator is swapped"),
    "number": english("the constant is changed"),
    "call": english("the call is not made"),
}


@dataclass(frozen=True)
class Witnesses:
    """What stands for one requirement."""

    tests: Sequence[str]
    commands: Sequence[str]
    text: str  # the tests' source, which hints at the code that they run


def work_faults(tree: Tree, before: Tree, paths: Sequence[str]) -> list[Fault]:
    lines = tree.changed_lines(before, paths)
    sources = {path: data for path in paths if (data := tree.content(path)) and b"\0" not in data}
    return [
        fault
        for path, data in sources.items()
        for fault in faults_in(path, data, before.content(path), lines.get(path, ()))
    ]


def sabotage(
    environments: Environments,
    tree: Tree,
    faults: Sequence[Fault],
    path: str,
    witnesses: Mapping[int, Witnesses],
) -> Sabotage:
    """`path` is the tests' file. Where no fault builds, nothing is held against them."""
    result, most = Sabotage(), environments.settings.proof.sabotages
    with environments.set_up(tree) as checkout:
        trial = Trial(
            environments, checkout, tree, [path] if any(each.tests for each in witnesses.values()) else []
        )
        # A test that needs a host which the user opened cannot judge sabotaged code.
        tests = {test for each in witnesses.values() for test in each.tests if trial.real.passed(path, test)}
        waiting = {
            number: each
            for number, each in witnesses.items()
            if each.commands or tests.intersection(each.tests)
        }
        judged, left, done = dict(waiting), list(faults), Counter[tuple[str, str, str]]()
        for count in range(min(most, len(left)) if judged else 0):
            if not waiting and count >= environments.settings.proof.reported_sabotages:
                break
            turn = list((waiting or judged).values())
            left.remove(fault := _likeliest(left, done, turn[count % len(turn)].text))
            done[fault.path, fault.function, fault.kind] += 1
            run = trial.run(fault.path, fault.applied())
            if (run.problem and not run.cases) or run.load_errors:
                continue
            failed = {test: [case for case in run.of(path, test) if case.failed] for test in tests}
            catchers = {test for test in tests if any(_is_a_catch(case, fault) for case in failed[test])}
            caught = {
                number
                for number, each in judged.items()
                if catchers.intersection(each.tests)
                or not all(succeeds(trial.checkout, command) for command in each.commands)
            }
            waiting = {number: each for number, each in waiting.items() if number not in caught}
            result.tried += not any(
                _DID_NOT_LOAD.search(case.message) for cases in failed.values() for case in cases
            )
            if (
                not (caught or any(case.failed for case in run.cases))
                and len(result.survivors) < _MOST_SURVIVORS
            ):
                before = one_line(fault.before, 200)
                result.survivors.append(Survivor(fault.path, fault.line, before, _DESCRIPTIONS[fault.kind]))
    result.missed = sorted(waiting) if result.tried else []
    return result


def _is_a_catch(case: Case, fault: Fault) -> bool:
    """A test that only lets a crash through has checked no result, unless the crash is what the work mends."""
    if _DID_NOT_LOAD.search(case.message):
        return False
    if fault.kind == "call" and re.search(r"None|undefined", case.message):
        return False
    return fault.kind == "undo" or bool(_ASSERTION.search(case.message)) or not _CRASH.search(case.message)


def _likeliest(left: list[Fault], done: Counter[tuple[str, str, str]], text: str) -> Fault:
    """A fault is likely to be noticed where the tests' text names its function or variable, or quotes what it alters."""

    def rank(fault: Fault) -> tuple[int, int]:
        is_named = bool(name := fault.function or _assigned(fault.before)) and name in text
        is_quoted = fault.kind == "text" and any(_is_quoted(each, text) for each in fault.spoilt)
        alike = done[fault.path, fault.function, fault.kind]
        return 6 * alike + KINDS.index(fault.kind) - 5 * is_named - 6 * is_quoted, -len(fault.edits)

    return min(left, key=rank)


def _assigned(line: str) -> str:
    found = re.search(r"(\w{4,})\s*(:[^=]*)?=(?!=)", line)
    return found[1] if found else ""


def _is_quoted(literal: str, text: str) -> bool:
    words = re.match(r"\w?\W*(\w[\w ]{3,12})", literal)
    return bool(words and words[1] in text)
