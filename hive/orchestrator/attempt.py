"""One attempt at one task, run by a worker. Each step is on record, so running it again costs nothing."""

import shlex
from contextlib import suppress
from dataclasses import replace

from hive.engines.builtin import Assignment, Draft
from hive.gates.inspection import gutted, inspect
from hive.gates.scope import Scope, Work
from hive.gates.trial import try_out
from hive.i18n import english, tr
from hive.orchestrator.consensus import most_typical
from hive.orchestrator.job import Job
from hive.orchestrator.suites import amended_suite, new_suite
from hive.orchestrator.thorough import strengthen
from hive.roles.reviewer import review, rule_on_tests
from hive.storage.records import AttemptResult, Changes, Failure, GateResult, Ruling, Suite
from hive.workspace.environments import InstallError
from hive.workspace.trees import Tree

_PROVIDED = ("README.md", ".gitignore", "__init__.py")


def run_attempt(job: Job) -> AttemptResult:
    team, task = job.bench.team, job.bench.task
    result = AttemptResult(task=task.key, attempt=job.number, base=job.base.sha, tree=job.base.sha)
    previous = job.history[-1] if job.history else None
    amending = bool(previous and any(ruling.ruling != "stands" for ruling in previous.rulings))
    try:
        result.suite, complaint = _suite(job, amending)
    except InstallError as error:
        result.gates = GateResult(Failure("plan", english("The planned packages do not install"), str(error)))
        return result
    if task.tests and not result.suite and not job.has_proving_check:
        result.changes = previous.changes if previous else {}
        result.gates = GateResult(
            Failure("tester", english("The tester gave no usable test. {why}", why=complaint).strip())
        )
        return result

    suite = result.suite
    start = job.base.overlay({task.tests: suite.entry} if suite else {})
    result = _write_and_gate(job, start, suite, amending)
    if team.small and not amending:
        result = most_typical(job, result, lambda other: _write_and_gate(other, start, suite, amending))
    tree, work = start.store.tree(result.tree), Work(result.changes, result.packages)
    if job.thorough and not result.gates.failure:

        def gates_with(suite: Suite) -> GateResult:
            tests: Changes = {suite.path: suite.entry}
            return _gates(job, start.overlay(tests), tree.overlay(tests), work, suite)

        strengthen(job, result, gates_with)
    if result.gates.failure:
        result.rulings = _dispute(job, result, result.gates.failure, tree)
    elif work.changes:
        diff = tree.diff_since(start, work.changes)
        objections = [issue for earlier in job.history if earlier.opinion for issue in earlier.opinion.issues]
        result.opinion = review(
            team, job.bench.key, task, diff, result.suite.names if result.suite else [], objections
        )
    return result


def _write_and_gate(job: Job, start: Tree, suite: Suite | None, amending: bool) -> AttemptResult:
    task, assembler, scope = job.bench.task, job.assembler, _scope(job, start)
    carried = _carried(job, scope, amending)
    if amending or only_verifies(job):
        draft = Draft(carried, [], job.history[-1].engine if job.history else "")
    else:
        run = job.demands.launch.command if job.demands.launch else ""
        shows_commands = bool(job.demands.checks.sessions)
        assignment = Assignment(carried, scope.refusal, job.neighbours, job.feedback, run, shows_commands)
        draft = job.engines.write(job.bench, assignment)
    work = scope.judge(draft.tree)
    work.violations[:0] = draft.refusals
    tree = assembler.with_commands(assembler.with_packages(start.overlay(work.changes), work.packages))
    return AttemptResult(
        task=task.key,
        attempt=job.number,
        base=job.base.sha,
        tree=tree.sha,
        changes=work.changes,
        packages=assembler.named(task.packages) | work.packages,
        alters_shared=any(path in start or path not in task.files for path in work.changes),
        suite=suite,
        engine=draft.engine,
        gates=job.bench.team.audit.once(
            f"{job.bench.key}.gates",
            GateResult,
            lambda: _gates(job, start, tree, work, suite),
            describe,
            task.key,
        ),
    )


def describe(gates: GateResult) -> str:
    if gates.failure:
        return tr("gates red: {summary}", summary=gates.failure.summary)
    return tr("gates green: {count} tests pass", count=gates.tests_passed)


def only_verifies(job: Job) -> bool:
    task = job.bench.task
    return not task.files and not job.bench.team.roles[task.role].tests


def _suite(job: Job, amending: bool) -> tuple[Suite | None, str]:
    previous = job.history[-1] if job.history else None
    if not job.bench.task.tests:
        return None, ""
    if previous and previous.suite:
        return (amended_suite(job, previous.suite, previous.rulings) if amending else previous.suite), ""
    return (None, "") if previous and job.has_proving_check else new_suite(job)


def _scope(job: Job, start: Tree) -> Scope:
    """A script that a check of the user's runs is part of that check, unless it is the task's to write."""
    task, words = job.bench.task, list[str]()
    for command in job.demands.checks.commands:
        with suppress(ValueError):
            words += [word.removeprefix("./") for word in shlex.split(command)]
    scripts = {word for word in words if word in job.demands.origin and word not in task.files}
    scripts |= {"Makefile"} if "make" in words and "Makefile" in start else set()
    created = {path for path in job.assembler.stack.scaffold if path not in job.demands.origin}
    return Scope(task, job.assembler.stack, start, job.owners, frozenset(scripts), frozenset(created))


def _carried(job: Job, scope: Scope, amending: bool) -> Tree:
    """A retry mends the last attempt's code. A small model does better with a clean sheet."""
    if not job.history or (job.bench.team.small and not amending):
        return scope.base
    previous = job.history[-1]
    then = scope.base.store.tree(previous.base).entries
    # Where other work has reached a file since, that work stands.
    kept = {
        path: entry
        for path, entry in previous.changes.items()
        if then.get(path) == job.base.entries.get(path)
    }
    failure = previous.gates.failure
    packages = {} if failure and failure.gate == "install" else previous.packages
    return job.assembler.with_packages(scope.base.overlay(kept), packages)


def _gates(job: Job, start: Tree, tree: Tree, work: Work, suite: Suite | None) -> GateResult:
    team, task, demands = job.bench.team, job.bench.task, job.demands
    if work.violations:
        return GateResult(Failure("scope", work.violations[0], "\n".join(work.violations[1:10])))
    if not (
        work.changes or work.packages or only_verifies(job) or (suite and suite.satisfied) or _tidies(job)
    ):
        return GateResult(
            Failure(
                "work",
                english("No file was changed. Write {files}.", files=", ".join(task.files) or "the code"),
            )
        )
    expected = [path for path in task.files if not path.endswith((*_PROVIDED, *team.stack.manifests))]
    if missing := [path for path in expected if path not in tree and path not in start]:
        return GateResult(
            Failure("work", english("Planned, but not written: {files}", files=", ".join(missing)))
        )
    tests = start.text(task.tests)
    failure = inspect(
        tree,
        start,
        team.stack,
        demands.checks,
        words=team.words.text,
        tests=tests,
        unfinished=demands.unfinished,
    )
    if failure := failure or (gutted(tree, start, work.changes) if task.tests else None):
        return GateResult(failure)
    own = {suite.path: suite.names} if suite else {}
    # A scaffold cannot be packaged yet: it names files that are still to come.
    repackaged = not demands.unfinished and any(path in team.stack.manifests for path in work.changes)
    return try_out(
        job.bench.lab,
        tree,
        replace(demands, tests={**demands.tests, **own}, own=task.tests, fresh=repackaged),
    )


def _tidies(job: Job) -> bool:
    """A tidy-up may rightly find nothing to do."""
    task = job.bench.task
    return not job.bench.team.roles[task.role].tests and all(path in job.base for path in task.files)


def _dispute(job: Job, result: AttemptResult, failure: Failure, tree: Tree) -> list[Ruling]:
    """Ask about tests that alone stand between this code and a pass, once they have stayed red."""
    team, task = job.bench.team, job.bench.task
    upheld = {
        ruling.test for earlier in job.history for ruling in earlier.rulings if ruling.ruling == "stands"
    }
    red_before = {test.rpartition("::")[2] for earlier in job.history for test in earlier.gates.failed}
    examples_pass = job.has_proving_check and all(result.gates.checks.values())
    if team.small and examples_pass:
        # Most of what a small model asserts is wrong, and as a Reviewer it cannot tell which.
        reason = english("a small model wrote it, and the code passes your own checks")
        return [Ruling(test, "strike", reason) for test in failure.disputable]
    stayed_red = red_before.intersection(failure.disputable) or job.is_last_chance
    disputed = [test for test in failure.disputable if test not in upheld]
    if not (job.may_dispute and disputed and stayed_red):
        return []
    contested = Failure(failure.gate, failure.summary, failure.detail, disputed)
    return rule_on_tests(team, job.bench.key, task, tree.text(task.tests), contested, examples_pass)
