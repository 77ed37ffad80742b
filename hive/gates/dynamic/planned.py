"""The gates for what a plan gives in place of new tests: old tests to mend, checks to clear, and commands."""

from dataclasses import replace

from hive.gates.candidate import Candidate
from hive.gates.dynamic.user_checks import rebuild
from hive.i18n import english
from hive.recipes.checkouts import Checkout
from hive.recipes.checks import checks_of, run_on_everything
from hive.recipes.proof import unhurried
from hive.storage.records import Failure
from hive.text import clip
from hive.workspace.processes import Finished


def mended_tests(candidate: Candidate) -> Failure | None:
    run = candidate.tests.run
    for test in candidate.required.mends:
        cases = [case for case in run.cases if case.id == test]
        has_loaded = test.startswith("::") and not (cases or run.load_errors)
        if not (has_loaded or (cases and all(case.passed for case in cases))):
            detail = "\n".join(case.message for case in cases or run.load_errors) or "It did not run."
            return Failure("tests", english("Test fails: {test}", test=test.lstrip(":")), detail)
    return None


def cleared_checks(candidate: Candidate) -> Failure | None:
    environments, tree = candidate.environments, candidate.with_examples[0]
    for check in (check for check in checks_of(candidate.recipe) if check.name in candidate.required.clears):
        environments.lay_out(candidate.checkout, tree)
        verdict = run_on_everything(check, environments, unhurried(environments, candidate.checkout), tree)
        if not verdict.passed:
            summary = english("The project's check {name} fails", name=check.name)
            return Failure("checks", summary, clip(verdict.output, 6000))
    return None


def proof_commands(candidate: Candidate) -> Failure | None:
    """One that succeeds at the start as well has to go on doing so, but proves nothing."""
    environments = candidate.environments
    for command in candidate.required.proofs:
        rebuild(environments, candidate.checkout, candidate.with_examples[0])
        if not (done := _run(candidate.checkout, command)).ok:
            output = clip(candidate.checkout.tidy(done.output), 3000)
            return Failure("proof", english("`{command}` failed", command=command), output)
        # Not where the old tests are judged: a model wrote this command.
        with environments.set_up(candidate.origin) as start:
            rebuild(environments, start, candidate.origin)
            candidate.result.proved += [] if succeeds(start, command) else [command]
    return None


def succeeds(checkout: Checkout, command: str) -> bool:
    return _run(checkout, command).ok


def _run(checkout: Checkout, command: str) -> Finished:
    return replace(checkout, cwd="").patient().serve(command)
