"""Luck is not a pass: a task's tests have to stay green when they are run again."""

from hive.gates.candidate import Candidate
from hive.gates.dynamic.repeats import made_unsteady, repeated
from hive.i18n import english
from hive.recipes.cases import TestRun
from hive.storage.records import Failure


def steadiness(candidate: Candidate) -> Failure | None:
    if not candidate.submission:
        return None
    environments, required, (tree, examples) = (
        candidate.environments,
        candidate.required,
        candidate.with_examples,
    )
    (files, first, _, seconds), limits = candidate.tests, environments.settings.proof
    if seconds * limits.repeats > limits.seconds:  # too slow to repeat the old tests as well
        files = [
            *filter(None, [required.own, *required.mends.values(), required.checks.path if examples else ""])
        ]
    new = [*candidate.new_tests, *((required.checks.path, test.name) for test in examples)]
    passed = {case.id for case in first.cases if case.passed} - set(candidate.result.flaky)
    seeds = range(1, limits.repeats + 1) if passed and files != [] else ()
    for seed, run in repeated(environments, candidate.checkout, tree, files, seeds):
        failed = [case for case in run.cases if case.failed and case.id in passed]
        for case in failed:
            if (
                case.id in required.mends
                or not _is_old(candidate, case.id)
                or any(case.belongs_to(*test) for test in new)
            ):
                failure = unsteady_failure(case.id, run, seed)
                failure.disputable = [
                    test for test in required.own_tests if case.belongs_to(required.own, test)
                ]
                return failure
        old = [case.id for case in failed]
        if blamed := made_unsteady(environments, tree, candidate.origin, old, files, seed):
            return unsteady_failure(blamed[0], run, seed)
        candidate.result.flaky += old
        passed -= set(old)
    return None


def unsteady_failure(test: str, run: TestRun, seed: int = 0) -> Failure:
    how = f"It failed in another order of the tests, with hash seed {seed}." if seed else ""
    message = next((case.message for case in run.cases if case.id == test and case.failed), "")
    summary = english("A test passes only some of the time: {test}", test=test.lstrip(":"))
    return Failure(
        "luck",
        summary,
        f"Look for chance, time, the order of a set, or state that tests share. {how}\n{message}",
    )


def _is_old(candidate: Candidate, test: str) -> bool:
    baseline = candidate.required.baseline
    return test in baseline.passing or any(test in tests for tests in baseline.listed.values())
