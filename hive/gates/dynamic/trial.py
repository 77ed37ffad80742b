"""The gates that run the tests, the user's checks and the program. `gates/order.py` ranks them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hive.gates.candidate import Candidate
from hive.gates.dynamic.launch import Launched, try_launch
from hive.gates.dynamic.luck import unsteady_failure
from hive.gates.dynamic.regression import regressions
from hive.gates.dynamic.usage import Usage, try_usages
from hive.gates.dynamic.user_checks import rebuild, run_user_checks
from hive.gates.static.imports import undeclared_imports
from hive.i18n import english
from hive.recipes.cases import Case, TestRun
from hive.recipes.checkouts import Checkout
from hive.recipes.plain_install import without_test_tools
from hive.storage.records import Failure
from hive.workspace.worktrees import with_submodules

_STILL_MISSING = re.compile(r"\b(ModuleNotFound|Import|Name|Attribute)Error\b")


def tests_run(candidate: Candidate) -> Failure | None:
    run, required, result = candidate.tests.run, candidate.required, candidate.result
    if run.problem:
        # A test that never ends may be the tester's mistake.
        own = list(required.own_tests) if run.timed_out else []
        result.failed = [f"{required.own}::{test}" for test in own]
        result.checks = dict.fromkeys(required.baseline.checks if own else (), False)
        return Failure("tests", run.problem, run.output, own)
    green = [test for test in candidate.new_tests if test not in candidate.red]
    result.passed = ["::".join(test) for test in green if any(case.passed for case in run.of(*test))]
    result.skipped = [name for name in map("::".join, green) if name not in result.passed]
    result.failed = ["::".join(test) for test in candidate.red]
    result.tests_passed, result.unguarded = (
        sum(case.passed for case in run.cases),
        candidate.tests.passed_over,
    )
    return None


def user_checks(candidate: Candidate) -> Failure | None:
    (tree, examples), required, run = candidate.with_examples, candidate.required, candidate.tests.run
    failures = run_user_checks(
        candidate.environments, candidate.checkout, tree, required.checks, run, examples
    ).failures
    candidate.result.checks = {label: not failure for label, failure in failures.items()}
    # An example is due once all that it calls is there, and no later task will touch that again.
    complete = [test for test in examples if test.files and not test.files & set(required.unfinished)]
    due = {test.label for test in complete if not _STILL_MISSING.search(failures[test.label])}
    due |= {*(failures if required.all_checks else ()), *required.kept_checks}
    due |= {label for label, passed in required.baseline.checks.items() if passed}
    if not (broken := [label for label, failure in failures.items() if failure and label in due]):
        return None
    detail = "\n".join([failures[broken[0]], *(f"{label}\n{failures[label]}" for label in broken[1:5])])
    return Failure("user", english("The user's check fails: {label}", label=broken[0]), detail)


def accepted_tests(candidate: Candidate) -> Failure | None:
    red = [test for test in candidate.red if not candidate.is_own(test)]
    return _test_failure(candidate.tests.run, red, "accepted")


def own_tests_build(candidate: Candidate) -> Failure | None:
    """In a compiled language, a new test that does not build takes the old ones down with it."""
    name = candidate.required.own.rpartition("/")[2]
    is_named = any(name in case.message for case in candidate.tests.run.load_errors)
    return own_tests(candidate) if is_named and candidate.required.baseline.listed else None


def old_tests(candidate: Candidate) -> Failure | None:
    (only, run, *_), result, baseline = candidate.tests, candidate.result, candidate.required.baseline
    old = regressions(
        candidate.environments,
        candidate.with_examples[0],
        candidate.origin,
        run,
        baseline,
        only,
        candidate.altered,
    )
    result.flaky, result.old_failures, result.suspects = old.flaky, old.old_failures, old.files
    if old.unsteady:
        return unsteady_failure(old.unsteady[0], run)
    if not old.broken:
        return None
    details = [_describe(case) for case in run.cases if not case.passed and case.id in old.broken[:5]]
    details = details or [case.message for case in run.load_errors[:2]] or [run.output]
    summary = english("A test that passed before now fails: {test}", test=old.broken[0])
    return Failure("regression", summary, "\n\n".join(details))


def declared_imports(candidate: Candidate) -> Failure | None:
    tree, origin, recipe = candidate.with_examples[0], candidate.origin, candidate.recipe
    sources = [path for path in tree.changes_since(origin) if not recipe.is_test(path)]
    whole = with_submodules(tree, candidate.environments.repository)
    for part in recipe.parts:
        own, installed = recipe.owned(part, sources), candidate.checkout.at(part).installed
        for missing in undeclared_imports(whole, origin, own, installed, candidate.required.unfinished, part):
            home = "requirements.txt" if recipe.is_stack else "the project's manifest"
            return Failure("dependencies", missing, f"Add the package to {home}, or do without it.")
    return None


def own_tests(candidate: Candidate) -> Failure | None:
    if failure := _test_failure(candidate.tests.run, candidate.red, "tests"):
        failure.disputable = [test[1] for test in candidate.red if candidate.is_own(test)]
    return failure


def other_tests(candidate: Candidate) -> Failure | None:
    """The Coder's own tests prove nothing, but a delivered project has no red test."""
    required, result = candidate.required, candidate.result
    known = [
        *candidate.new_tests,
        *((required.checks.path, test.name) for test in candidate.with_examples[1]),
    ]
    excused = {*required.baseline.failing, *result.flaky, *result.old_failures}
    for case in candidate.tests.run.cases:
        if not (case.passed or case.skipped or case.id in excused or any(case.belongs_to(*t) for t in known)):
            return Failure("tests", english("Test fails: {test}", test=case.id.lstrip(":")), _describe(case))
    return None


def launch(candidate: Candidate) -> Failure | None:
    if not (wanted := candidate.required.launch):
        return None
    candidate.result.launched = wanted.command
    return _noted(candidate, try_launch(wanted, partial(_users_copy, candidate)))


def usage(candidate: Candidate) -> Failure | None:
    def start(usage: Usage) -> Checkout:
        # The user's sessions are typed in the folder that they named.
        folder = candidate.environments.focus if usage.kind == "session" else ""
        return replace(_users_copy(candidate), cwd=folder)

    candidate.result.ran, seen = try_usages(candidate.required.usages, start)
    return _noted(candidate, seen)


def _users_copy(candidate: Candidate) -> Checkout:
    tree = candidate.with_examples[0]
    rebuild(candidate.environments, candidate.checkout, tree)
    return without_test_tools(candidate.checkout, candidate.recipe, tree)


def _noted(candidate: Candidate, seen: Launched) -> Failure | None:
    result, store = candidate.result, candidate.tree.store
    result.unguarded = [*result.unguarded, *seen.unguarded]
    result.screenshots |= {url: store.store(picture) for url, picture in seen.screenshots.items()}
    return seen.failure


def _test_failure(run: TestRun, red: Sequence[tuple[str, str]], gate: str) -> Failure | None:
    if not red:
        return None
    details = []
    for path, test in red[:6]:
        bad = [case for case in run.of(path, test) if not case.passed]
        details.append(_describe(bad[0]) if bad else f"{test}: did not run")
    if not all(run.of(path, test) for path, test in red):
        errors = [case.message for case in run.cases if not case.passed and not case.group]
        details = [*details[:2], *(errors[:2] or [run.output])]
    summary = english("Test fails: {test}", test="::".join(red[0]))
    if len(red) > 1:
        summary = english("Test fails: {test} and {count:d} more", test="::".join(red[0]), count=len(red) - 1)
    return Failure(gate, summary, "\n\n".join(details))


def _describe(case: Case) -> str:
    return f"{case.name}: {'skipped, which is not a pass. ' if case.skipped else ''}{case.message}"
