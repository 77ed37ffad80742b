"""Getting a task's tests: written, shown to fail without the code, and amended after a dispute or a review."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hive.attempts.joining import Unusable, joined, without
from hive.attempts.spec import Attempt
from hive.gates.static.declared import contradicting_tests, covering_tests
from hive.i18n import english
from hive.recipes.runner import run_tests
from hive.repo.units import units_of
from hive.roles.plan_evidence import needs_no_test
from hive.roles.replies.objects import reason_to_give_up
from hive.roles.task_context import TaskContext
from hive.roles.tester import Offer, write_tests
from hive.storage.records import AttemptResult, Ruling, Suite
from hive.text import clip
from hive.workspace.trees import Tree


class RedCheck(Struct):
    red: list[str]
    problem: str = ""
    skipped: list[str] = []
    detail: str = ""
    loads: bool = True


class NoUsableTest(Exception):
    """The message says what was wrong with the tester's last try."""


def obtain_tests(attempt: Attempt) -> Suite | None:
    """Those of the last attempt, else new ones. A task may go without only where there is other evidence."""
    spec, previous, suite, complaint = attempt.spec, attempt.spec.previous, None, ""
    if not attempt.task.tests:
        return None
    is_optional = spec.has_proving_check or not unproved(attempt, None)
    if previous and previous.suite and _still_fits(attempt, previous, previous.suite):
        suite = (
            _amended(attempt, previous.suite, previous.rulings)
            if spec.is_amending
            else _revised(attempt, previous, previous.suite)
        )
    elif attempt.task.given:
        suite = None if previous and not previous.suite else attempt.task.given
    elif not (previous and is_optional and not previous.suite):
        suite, complaint = _new_suite(attempt, is_optional=is_optional)
    if not (suite or is_optional):
        raise NoUsableTest(complaint or english("Every test was struck."))
    return suite


def unproved(attempt: Attempt, suite: Suite | None) -> list[int]:
    """The task's requirements that need a test, and have none."""
    task, brief = attempt.task, attempt.assembler.brief
    return [
        number
        for number in task.requirements
        if not needs_no_test(brief, task, number)
        and not (suite and covering_tests(suite, suite.proving, task, number))
    ]


def vetted(
    attempt: Attempt, label: str, offer: Offer, earlier: Suite | None = None
) -> tuple[Suite | None, str]:
    """The usable tests of an offer, and what to send back to the tester, if anything."""
    try:
        found = joined(attempt, attempt.base, offer)
    except Unusable as why:
        return None, why.args[0]
    suite, policy = found.suite, attempt.context.policies["tester"]
    text = attempt.base.overlay(suite.files).text(suite.path)
    if suite.path not in attempt.base and (mended := policy.mended(suite.path, text)) != text:
        suite.entry = attempt.base.store.store(mended)
    suite.covers = (earlier.covers if earlier else {}) | suite.covers
    if wrong := contradicting_tests(suite.path, text, attempt.spec.required.checks.python) & set(suite.names):
        suite = without(suite, attempt.base, wrong)
        suite.rulings = [
            Ruling(name, "strike", english("it contradicts the user's example")) for name in sorted(wrong)
        ]
    checked, complaint = _checked(attempt, label, suite)
    if checked and not complaint and (untested := unproved(attempt, checked)):
        complaint = english(
            "Requirement {number} has no test in {path} that proves it.",
            number=untested[0],
            path=checked.path,
        )
    return checked, complaint or found.complaint


def _still_fits(attempt: Attempt, previous: AttemptResult, suite: Suite) -> bool:
    """Not if other work has reached one of its files since."""
    then = attempt.base.store.tree(previous.base)
    return all(then.entries.get(path) == attempt.base.entries.get(path) for path in suite.files)


def _new_suite(attempt: Attempt, *, is_optional: bool) -> tuple[Suite | None, str]:
    """The tests, or None and why the tester's last try was of no use."""
    policy, path = attempt.context.policies["tester"], attempt.task.tests
    is_once = is_optional and not (policy.writes_sound_tests and attempt.spec.has_proving_check)
    sendbacks = 0 if is_once else attempt.context.settings.orchestrator.max_test_sendbacks
    best, start, text, complaint = None, attempt.base, "", ""
    for round_ in range(1 + sendbacks):
        label = f"tester{round_ + 1}"
        offer = write_tests(
            attempt, label, start, attempt.spec.neighbours, previous=text, complaint=complaint
        )
        suite, complaint = vetted(attempt, label, offer, best)
        best = suite or best
        if reason := reason_to_give_up(offer.remarks):
            return best, english("It gave up: {reason}", reason=reason)
        if not complaint:
            break
        # A second try goes on from tests that were taken whole, and else from nothing.
        start = (
            attempt.base.overlay(suite.files)
            if suite and suite.path == path and not policy.resamples
            else attempt.base
        )
        text = _own_part(attempt, start if start.sha != attempt.base.sha else offer.tree)
    return best, complaint


def _amended(attempt: Attempt, suite: Suite, rulings: Sequence[Ruling]) -> Suite | None:
    """A rewrite may change only the disputed tests' fate: if it drops any other, nothing changes."""
    pending = [ruling for ruling in rulings if ruling.ruling != "stands"]
    disputed, amended = {ruling.test for ruling in pending}, None
    if units_of(suite.path, b"") is not None:
        suite = without(suite, attempt.base, {ruling.test for ruling in pending if ruling.ruling == "strike"})
        pending = [ruling for ruling in pending if ruling.ruling == "rewrite"]
    if pending:
        amended = _rewritten(attempt, "rewrite", suite, rulings=pending)
    if not (amended and set(amended.names) >= set(suite.names) - disputed):
        amended = _checked(attempt, "struck" if pending else "rewrite", suite)[0]
    return amended and replace(
        amended, rulings=list(dict.fromkeys([*suite.rulings, *rulings, *amended.rulings]))
    )


def _revised(attempt: Attempt, previous: AttemptResult, suite: Suite) -> Suite:
    """A fault that the Reviewer found gets a test, if the tester can write one that fails on that code."""
    issues = previous.opinion.issues if previous.opinion and previous.opinion.verdict != "pass" else []
    if previous.gates.failure or not issues or not attempt.context.policies["tester"].writes_sound_tests:
        return suite
    if not (revised := _rewritten(attempt, "regression", suite, objections=issues)):
        return suite
    revised.rulings = suite.rulings
    if any(issue.file.startswith(suite.path) for issue in issues):
        return revised if set(unproved(attempt, revised)) <= set(unproved(attempt, suite)) else suite
    added = [name for name in revised.names if name not in suite.names]
    if not added or set(suite.names) - set(revised.names):
        return suite
    faulty = attempt.base.store.tree(previous.tree).overlay(revised.files)
    return revised if red_check(attempt, "regression.shown", faulty, suite.path, added).red else suite


def _rewritten(attempt: Attempt, label: str, suite: Suite, **why: Any) -> Suite | None:
    start = attempt.base.overlay(suite.files)
    offer = write_tests(
        attempt, label, start, attempt.spec.neighbours, previous=_own_part(attempt, start), **why
    )
    if offer.tree.sha == start.sha:
        return None
    if "objections" in why:
        # It may have sent only the tests to be added.
        with suppress(Unusable):
            added = joined(attempt, start, offer).suite
            if added.path == suite.path:
                offer = Offer(start.overlay(added.files), offer.remarks, offer.refusals)
    rewritten = vetted(attempt, label, offer, suite)[0]
    return rewritten if rewritten and rewritten.path == suite.path else None


def _own_part(attempt: Attempt, tree: Tree) -> str:
    path = attempt.task.tests
    return tree.diff_since(attempt.base, [path]) if path in attempt.base else tree.text(path)


def _checked(attempt: Attempt, label: str, suite: Suite) -> tuple[Suite | None, str]:
    """The suite with the tests that prove something marked."""
    task, base, start = attempt.task, attempt.base, attempt.assembler.start
    if not suite.names:
        return None, english("The reply held no usable test for {path}.", path=suite.path)
    check = red_check(attempt, label, base.overlay(suite.files), suite.path, suite.names)
    if check.problem:
        return None, check.problem
    if task.subject:
        return _passing_only(attempt, suite, check)
    # Accepted work may have done this task's job already. Then "before the code" is the starting tree.
    built = base.changes_since(start)
    if (
        satisfied := bool(built)
        and not (check.red or task.given)
        and all(file in built for file in task.files)
    ):
        check = red_check(attempt, f"{label}.origin", start.overlay(suite.files), suite.path, suite.names)
    if not check.red and (task.given or unproved(attempt, None)):
        return None, english("Every test passes before the code exists, so none proves anything.")
    return replace(suite, proving=check.red, satisfied=satisfied), ""


def _passing_only(attempt: Attempt, suite: Suite, check: RedCheck) -> tuple[Suite | None, str]:
    """Tests of code that is already there have to pass. One that fails is wrong, or has found a bug."""
    reason = english("it fails on the code as it stands, so either of them is wrong")
    suite = without(suite, attempt.base, set(check.red))
    suite.proving, suite.satisfied = [name for name in suite.names if name not in check.skipped], True
    suite.rulings = [Ruling(name, "strike", reason) for name in check.red]
    complaint = (
        english("These fail on the code as it stands:\n{detail}", detail=check.detail) if check.red else ""
    )
    return suite if suite.proving else None, complaint


def red_check(attempt: TaskContext, label: str, tree: Tree, path: str, names: Sequence[str]) -> RedCheck:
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
        failed = {name: [case for case in run.of(path, name) if case.failed] for name in names}
        red = [name for name in names if failed[name] or not run.of(path, name)]
        skipped = [
            name for name in names if name not in red and not any(case.passed for case in run.of(path, name))
        ]
        details = [f"{name}: {cases[0].message}" for name, cases in failed.items() if cases] or [run.output]
        return RedCheck(
            red,
            "",
            skipped,
            clip("\n\n".join(details), 4000) if red else "",
            not (run.problem or run.load_errors),
        )

    def describe(result: RedCheck) -> str:
        if attempt.task.subject or label.endswith("shown"):
            return english(
                "{red} of {all} new tests fail on the code as it stands", red=len(result.red), all=len(names)
            )
        return english(
            "{red} of {all} new tests fail before the code exists", red=len(result.red), all=len(names)
        )

    return attempt.once(f"{label}.red", RedCheck, check, describe)
