"""Getting a task's tests: written, shown to fail without the code, and amended after a dispute."""

from collections.abc import Sequence

from msgspec import Struct

from hive.attempts.spec import Attempt
from hive.gates.static.declared import (
    contradicting_tests,
    covering_tests,
    declared_tests,
    hollow_tests,
    without_tests,
)
from hive.gates.static.python import syntax_error
from hive.i18n import english
from hive.recipes.runner import run_tests
from hive.roles.tester import write_tests
from hive.storage.records import Ruling, Suite
from hive.workspace.trees import Tree


class RedCheck(Struct):
    red: list[str]
    problem: str = ""


class NoUsableTest(Exception):
    """The message says what was wrong with the tester's last try."""


def obtain_tests(attempt: Attempt) -> Suite | None:
    """Those of the last attempt, else new ones. A task may go without only beside a check of the user's."""
    spec, previous, suite, complaint = attempt.spec, attempt.spec.previous, None, ""
    if not attempt.task.tests:
        return None
    if previous and previous.suite:
        suite = (
            _amended_suite(attempt, previous.suite, previous.rulings) if spec.is_amending else previous.suite
        )
    elif not (previous and spec.has_proving_check):
        suite, complaint = _new_suite(attempt)
    if not (suite or spec.has_proving_check):
        raise NoUsableTest(complaint)
    return suite


def _new_suite(attempt: Attempt) -> tuple[Suite | None, str]:
    """The tests, or None and why the tester's last try was of no use."""
    task, policy = attempt.task, attempt.context.policies["tester"]
    is_optional = attempt.spec.has_proving_check and not policy.writes_sound_tests
    sendbacks = attempt.context.settings.orchestrator.max_test_sendbacks
    best, text, complaint = None, "", ""
    for round_ in range(1 + (0 if is_optional else sendbacks)):
        label = f"tester{round_ + 1}"
        text, cut_off = write_tests(
            attempt, label, attempt.base, attempt.spec.neighbours, previous=text, complaint=complaint
        )
        whole = _whole_tests(text, task.tests) if cut_off else text
        suite, complaint = _vet(attempt, label, policy.mended(task.tests, whole))
        best = suite or best
        if not complaint:
            break
    return best, complaint


def _amended_suite(attempt: Attempt, suite: Suite, rulings: Sequence[Ruling]) -> Suite | None:
    """A rewrite may change only the disputed tests' fate: if it drops any other, nothing changes."""
    text = attempt.base.overlay({suite.path: suite.entry}).text(suite.path)
    pending = [ruling for ruling in rulings if ruling.ruling != "stands"]
    disputed = {ruling.test for ruling in pending}
    if suite.path.endswith(".py"):
        text = without_tests(text, {ruling.test for ruling in pending if ruling.ruling == "strike"})
        pending = [ruling for ruling in pending if ruling.ruling == "rewrite"]
    if pending:
        rewritten, cut_off = write_tests(
            attempt, "rewrite", attempt.base, attempt.spec.neighbours, previous=text, rulings=pending
        )
        kept = set(declared_tests(suite.path, rewritten, attempt.context.recipe))
        if not cut_off and kept and kept >= set(suite.names) - disputed:
            text = rewritten
    amended, _ = _vet(attempt, "rewrite", text)
    if amended:
        amended.rulings = [*suite.rulings, *rulings, *amended.rulings]
    return amended


def _vet(attempt: Attempt, label: str, text: str) -> tuple[Suite | None, str]:
    """The usable tests in this text, and what to send back to the tester, if anything."""
    context, task, path = attempt.context, attempt.task, attempt.task.tests
    if path.endswith(".py") and (error := syntax_error(text)):
        return None, english("{path} does not parse: {why}", path=path, why=error)
    contradicting = contradicting_tests(path, text, attempt.spec.required.checks.python)
    text = without_tests(text, contradicting)
    if not (names := declared_tests(path, text, context.recipe)):
        return None, english("The reply held no usable test for {path}.", path=path)
    if not (asserting := [name for name in names if name not in hollow_tests(path, text)]):
        return None, english("No test asserts anything about the code.")
    entry = attempt.base.store.store(text)
    check = _red_check(attempt, label, attempt.base.overlay({path: entry}), asserting)
    if check.problem:
        return None, check.problem
    # Accepted work may have done this task's job already. Then "before the code" is the starting tree.
    built = attempt.base.changes_since(attempt.assembler.start)
    if satisfied := bool(built) and not check.red and all(file in built for file in task.files):
        check = _red_check(
            attempt, f"{label}.origin", attempt.assembler.start.overlay({path: entry}), asserting
        )
    if not check.red:
        return None, english("Every test passes before the code exists, so none proves anything.")
    struck = [
        Ruling(name, "strike", english("it contradicts the user's example")) for name in sorted(contradicting)
    ]
    untested = [number for number in task.requirements if not covering_tests(check.red, number)]
    complaint = (
        english("No test that fails without the code covers requirement {number}.", number=untested[0])
        if untested
        else ""
    )
    return Suite(path, entry, names, check.red, struck, satisfied), complaint


def _red_check(attempt: Attempt, label: str, tree: Tree, names: Sequence[str]) -> RedCheck:
    path = attempt.task.tests

    def check() -> RedCheck:
        with attempt.environments.set_up(tree) as checkout:
            run = run_tests(checkout, attempt.context.recipe, tree, only=[path])
        if run.timed_out:
            return RedCheck([], run.problem)
        if attempt.context.recipe.part_for([path]).test_some and not (run.problem or run.cases):
            return RedCheck(
                [],
                english("The project's runner finds no test in {path}.", path=path)
                + f"\n{run.output[-1500:]}",
            )
        skipped = {name for name in names if any(case.skipped for case in run.of(path, name))}
        return RedCheck([name for name in names if not run.passed(path, name) and name not in skipped])

    def describe(result: RedCheck) -> str:
        return english(
            "{red} of {all} new tests fail before the code exists", red=len(result.red), all=len(names)
        )

    return attempt.once(f"{label}.red", RedCheck, check, describe)


def _whole_tests(text: str, path: str) -> str:
    """A cut-off Python file without its last, unfinished test."""
    return text.rpartition("\ndef test")[0] + "\n" if path.endswith(".py") else ""
