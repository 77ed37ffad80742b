"""Getting a task's tests: written, shown to fail without the code, and amended after a dispute."""

from collections.abc import Sequence

from msgspec import Struct

from hive.engines.mending import mended
from hive.gates.declared import (
    contradicting_tests,
    covering_tests,
    declared_tests,
    hollow_tests,
    without_tests,
)
from hive.gates.python import syntax_error
from hive.i18n import english, tr
from hive.orchestrator.job import Job
from hive.recipes.runner import run_tests
from hive.roles.tester import write_tests
from hive.storage.records import Ruling, Suite
from hive.workspace.trees import Tree


class RedCheck(Struct):
    red: list[str]
    problem: str = ""


def new_suite(job: Job) -> tuple[Suite | None, str]:
    """The tests, or None and why the tester's last try was of no use."""
    team, task = job.bench.team, job.bench.task
    sendbacks = team.settings.orchestrator.max_test_sendbacks
    best, text, complaint = None, "", ""
    for round_ in range(1 + (0 if team.small and job.has_proving_check else sendbacks)):
        label = f"tester{round_ + 1}"
        text, cut_off = write_tests(
            job.bench, label, job.base, job.neighbours, previous=text, complaint=complaint
        )
        whole = _whole_tests(text, task.tests) if cut_off else text
        mends = team.small and task.tests.endswith(".py")
        suite, complaint = vet(job, label, mended(whole) if mends else whole)
        best = suite or best
        if not complaint:
            break
    return best, complaint


def amended_suite(job: Job, suite: Suite, rulings: Sequence[Ruling]) -> Suite | None:
    """A rewrite may change only the disputed tests' fate: if it drops any other, nothing changes."""
    text = job.base.overlay({suite.path: suite.entry}).text(suite.path)
    pending = [ruling for ruling in rulings if ruling.ruling != "stands"]
    disputed = {ruling.test for ruling in pending}
    if suite.path.endswith(".py"):
        text = without_tests(text, {ruling.test for ruling in pending if ruling.ruling == "strike"})
        pending = [ruling for ruling in pending if ruling.ruling == "rewrite"]
    if pending:
        rewritten, cut_off = write_tests(
            job.bench, "rewrite", job.base, job.neighbours, previous=text, rulings=pending
        )
        kept = set(declared_tests(suite.path, rewritten, job.bench.team.recipe))
        if not cut_off and kept and kept >= set(suite.names) - disputed:
            text = rewritten
    amended, _ = vet(job, "rewrite", text)
    if amended:
        amended.rulings = [*suite.rulings, *rulings, *amended.rulings]
    return amended


def vet(job: Job, label: str, text: str) -> tuple[Suite | None, str]:
    """The usable tests in this text, and what to send back to the tester, if anything."""
    team, task, path = job.bench.team, job.bench.task, job.bench.task.tests
    if path.endswith(".py") and (error := syntax_error(text)):
        return None, english("{path} does not parse: {why}", path=path, why=error)
    contradicting = contradicting_tests(path, text, job.demands.checks.python)
    text = without_tests(text, contradicting)
    if not (names := declared_tests(path, text, team.recipe)):
        return None, english("The reply held no usable test for {path}.", path=path)
    if not (asserting := [name for name in names if name not in hollow_tests(path, text)]):
        return None, english("No test asserts anything about the code.")
    entry = job.base.store.store(text)
    check = _red_check(job, label, job.base.overlay({path: entry}), asserting)
    if check.problem:
        return None, check.problem
    # Accepted work may have done this task's job already. Then "before the code" is the starting tree.
    built = job.base.changes_since(job.assembler.start)
    if satisfied := bool(built) and not check.red and all(file in built for file in task.files):
        check = _red_check(job, f"{label}.origin", job.assembler.start.overlay({path: entry}), asserting)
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


def _red_check(job: Job, label: str, tree: Tree, names: Sequence[str]) -> RedCheck:
    bench, path = job.bench, job.bench.task.tests

    def check() -> RedCheck:
        with bench.lab.site(tree) as site:
            run = run_tests(site, bench.lab.recipe, tree, only=[path])
        if run.timed_out:
            return RedCheck([], run.problem)
        if bench.lab.recipe.part_for([path]).test_some and not (run.problem or run.cases):
            return RedCheck(
                [],
                english("The project's runner finds no test in {path}.", path=path)
                + f"\n{run.output[-1500:]}",
            )
        skipped = {name for name in names if any(case.skipped for case in run.of(path, name))}
        return RedCheck([name for name in names if not run.passed(path, name) and name not in skipped])

    def describe(result: RedCheck) -> str:
        return tr("{red} of {all} new tests fail before the code exists", red=len(result.red), all=len(names))

    return bench.team.audit.once(f"{bench.key}.{label}.red", RedCheck, check, describe, bench.task.key)


def _whole_tests(text: str, path: str) -> str:
    """A cut-off Python file without its last, unfinished test."""
    return text.rpartition("\ndef test")[0] + "\n" if path.endswith(".py") else ""
