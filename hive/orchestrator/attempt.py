"""One attempt at one task, run by a worker. Each step is on record, so running it again costs nothing."""

from dataclasses import replace

from msgspec import structs

from hive.engines.builtin import Assignment, Draft
from hive.gates.scope import Scope, Work
from hive.i18n import english, tr
from hive.orchestrator.consensus import most_typical
from hive.orchestrator.disputes import dispute
from hive.orchestrator.gating import only_verifies, run_gates, scope_of
from hive.orchestrator.job import Job
from hive.orchestrator.suites import amended_suite, new_suite
from hive.orchestrator.thorough import strengthen
from hive.orchestrator.upkeep import Upkeep, declared_packages, locked_and_formatted
from hive.recipes.sites import InstallError
from hive.roles.reviewer import review
from hive.storage.records import AttemptResult, Changes, Failure, GateResult, Suite
from hive.workspace.trees import Tree


def run_attempt(job: Job) -> AttemptResult:
    team, task, declared = job.bench.team, job.bench.task, declared_packages(job)
    job = replace(job, base=job.base.overlay(declared.changes), declared=declared.changes)
    result = AttemptResult(task=task.key, attempt=job.number, base=job.base.sha, tree=job.base.sha)
    previous = job.history[-1] if job.history else None
    amending = bool(previous and any(ruling.ruling != "stands" for ruling in previous.rulings))
    try:
        if declared.error:
            raise InstallError(declared.error)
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
            return run_gates(job, start.overlay(tests), tree.overlay(tests), work, suite)

        strengthen(job, result, gates_with)
    if result.gates.failure:
        result.rulings = dispute(job, result, result.gates.failure, tree)
    elif work.changes:
        diff = _diff_for_review(job, result, tree)
        objections = [issue for earlier in job.history if earlier.opinion for issue in earlier.opinion.issues]
        result.opinion = review(
            team, job.bench.key, task, diff, result.suite.names if result.suite else [], objections
        )
    return result


def _write_and_gate(job: Job, start: Tree, suite: Suite | None, amending: bool) -> AttemptResult:
    task, assembler, scope = job.bench.task, job.assembler, scope_of(job, start)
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
    upkeep = Upkeep() if work.violations else locked_and_formatted(job, tree)
    tree, by_code = tree.overlay(upkeep.changes), dict(upkeep.changes)
    if suite and (entry := by_code.pop(suite.path, None)):
        suite, start = structs.replace(suite, entry=entry), start.overlay({suite.path: entry})
    work.changes.update(job.declared | work.changes | by_code)
    not_installed = GateResult(Failure("install", english("The project does not install"), upkeep.error))
    return AttemptResult(
        task=task.key,
        attempt=job.number,
        base=job.base.sha,
        tree=tree.sha,
        changes=work.changes,
        packages=assembler.named(task.packages, task.dev_packages) | work.packages,
        alters_shared=any(path in start or path not in task.files for path in work.changes),
        suite=suite,
        engine=draft.engine,
        gates=job.bench.team.audit.once(
            f"{job.bench.key}.gates",
            GateResult,
            lambda: not_installed if upkeep.error else run_gates(job, start, tree, work, suite),
            describe,
            task.key,
        ),
    )


def _diff_for_review(job: Job, result: AttemptResult, tree: Tree) -> str:
    """With what the task's packages did to the manifests, but not to the lock files."""
    recipe, before = job.bench.lab.recipe, job.bench.installable
    manifests = filter(recipe.is_manifest, tree.changes_since(before)) if result.packages else ()
    paths = [path for path in (*result.changes, *manifests) if not recipe.is_lock_file(path)]
    return tree.diff_since(before, paths or result.changes)


def describe(gates: GateResult) -> str:
    if gates.failure:
        return tr("gates red: {summary}", summary=gates.failure.summary)
    return tr("gates green: {count} tests pass", count=gates.tests_passed)


def _suite(job: Job, amending: bool) -> tuple[Suite | None, str]:
    previous = job.history[-1] if job.history else None
    if not job.bench.task.tests:
        return None, ""
    if previous and previous.suite:
        return (amended_suite(job, previous.suite, previous.rulings) if amending else previous.suite), ""
    return (None, "") if previous and job.has_proving_check else new_suite(job)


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
