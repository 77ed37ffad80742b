"""Which tasks can start, and what each one sees."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from hive.attempts.spec import AttemptSpec
from hive.builds.store import Build
from hive.gates.candidate import RequiredChecks
from hive.gates.dynamic.launch import readme_command
from hive.orchestrator.context import BuildContext
from hive.orchestrator.explorations import exploration_for
from hive.orchestrator.moved_base import earlier_tests
from hive.orchestrator.preparation import prepare
from hive.orchestrator.verdicts import allowance_of
from hive.storage.records import AttemptResult, PlannedTask

_DOCUMENTS = (".md", ".rst", "LICENSE")


def ready_tasks(context: BuildContext) -> list[str]:
    """Pending tasks whose dependencies are accepted, those with the longest chain behind them first."""
    tasks, waiting = context.checkpoint.tasks, context.checkpoint.with_status("pending")
    chain = dict.fromkeys(waiting, 0)
    for key in reversed(waiting):
        for other in context.build.task(key).depends_on:
            chain[other] = max(chain.get(other, 0), chain[key] + 1)
    ready = [
        key
        for key in waiting
        if all(tasks[other].status == "accepted" for other in context.build.task(key).depends_on)
    ]
    return sorted(ready, key=lambda key: -chain[key])


def start_attempts(context: BuildContext) -> None:
    """Give a worker every attempt that is marked as running. After a crash, that is where they go on."""
    for key in context.checkpoint.with_status("running"):
        if key not in context.workers:
            context.workers.start(key, partial(_work, context, _spec(context, key)))


def inherited(context: BuildContext, key: str) -> list[str]:
    """The accepted tasks whose work is in this one's tree, in the order of their acceptance."""
    tasks, seen, pending = context.checkpoint.tasks, set[str](), [key]
    while pending:
        new = set(context.build.task(pending.pop()).depends_on) - seen
        seen |= new
        pending += new
    first = max(tasks[other].inherits for other in (key, *seen))
    return [other for other in context.checkpoint.accepted if other in seen or tasks[other].order <= first]


def required_of(
    context: BuildContext, results: Iterable[AttemptResult], to_come: Collection[PlannedTask] = ()
) -> RequiredChecks:
    """What a tree with this work in it must pass, while the tasks `to_come` are not in it."""
    setup, results = prepare(context), list(results)
    is_whole = not any(map(_writes_code, to_come))
    last = context.build.verification(context.checkpoint.version)
    required = RequiredChecks(
        checks=setup.checks,
        baseline=setup.baseline,
        all_checks=is_whole,
        kept_checks={label for result in results for label, passed in result.gates.checks.items() if passed},
        unfinished={path for task in to_come for path in task.files},
        launch=context.checkpoint.launch if is_whole else None,
        watched=last.gates.suspects if last else (),
    )
    if context.checkpoint.versions[-1].merge:
        tests: dict[str, list[str]] = {}
        for path, name in dict.fromkeys(earlier_tests(context.build, context.checkpoint)):
            tests.setdefault(path, []).append(name)
        required = replace(required, tests=tests)
    for result in results:
        required = required.with_task(context.build.task(result.task), result.suite)
    return required


def _concerns(task: PlannedTask, failed: str, build: Build) -> bool:
    """Whether a failure of that task, or of the whole where none is named, is this one's to avoid."""
    files = build.task(failed).files if failed else []
    return not files or bool(set(files) & set(task.files))


def _writes_code(task: PlannedTask) -> bool:
    return any(not path.endswith(_DOCUMENTS) for path in task.files)


def _spec(context: BuildContext, key: str) -> AttemptSpec:
    build, checkpoint, setup = context.build, context.checkpoint, prepare(context)
    task, progress, before = build.task(key), checkpoint.tasks[key], inherited(context, key)
    results = [build.accepted_result(other, checkpoint) for other in before]
    assembler = setup.assembler
    installable, packages = assembler.assemble(results), assembler.named(task.packages, task.dev_packages)
    base = assembler.with_commands(assembler.assemble(results, packages) if packages else installable)
    others = [
        build.task(other)
        for other in checkpoint.with_status("pending", "running", "accepted")
        if other != key
    ]
    inside = set(before)
    required = required_of(context, results, [other for other in others if other.key not in inside])
    if task.files and not _writes_code(task):
        required = replace(required, all_checks=False, launch=None)  # a document cannot mend the program
    elif not (task.files or task.tests or required.launch or assembler.existing):
        required = replace(required, launch=readme_command(base.text("README.md")))
    history = build.attempts(key, progress.attempt - 1)
    allowance = allowance_of(checkpoint, task, history)
    feedback = build.review(key, progress.attempt - 1).feedback if history else ""
    if (
        not history
        and checkpoint.setback
        and task.plan == checkpoint.plan
        and _concerns(task, checkpoint.setback.task, build)
    ):
        feedback = f"{checkpoint.setback.summary}\n{checkpoint.setback.detail}".strip()
    if task.widens and not history:
        history = [build.result(task.widens, checkpoint.tasks[task.widens].attempt)]
    if history and history[-1].notes:
        feedback += "\nYou were stopped before you were done. What you wrote is kept: go on from there."
    direct = task.depends_on or before[-3:]
    return AttemptSpec(
        context=setup.runner.context,
        project=setup.project,
        task=task,
        number=progress.attempt,
        origin=assembler.origin.sha,
        installable=installable.sha,
        base=base.sha,
        required=required,
        owners={path.lower(): other.id for other in others for path in (*other.files, other.tests) if path},
        neighbours=[path for other in [*direct, *reversed(before)][:20] for path in build.task(other).files],
        history=history,
        feedback=feedback,
        has_proving_check=bool(setup.proving_checks),
        may_dispute=allowance.dispute,
        is_last_chance=not allowance.retry,
        thorough=checkpoint.options.thorough,
        head=checkpoint.versions[-1].head,
        exploration=exploration_for(context, task.plan),
    )


def _work(context: BuildContext, spec: AttemptSpec) -> None:
    if not context.build.finished_result(spec.task.key, spec.number):
        context.build.save(context.workers.perform(spec, context.services, context.engines))
