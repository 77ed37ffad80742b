"""Which tasks can start, and what each one sees."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from hive.gates.launch import readme_command
from hive.gates.trial import Demands
from hive.orchestrator.builds import Build
from hive.orchestrator.context import Context
from hive.orchestrator.job import Job
from hive.orchestrator.workers import Workers
from hive.roles.workbench import Bench
from hive.storage.records import AttemptResult, PlannedTask

_DOCUMENTS = (".md", ".rst", "LICENSE")


def ready_tasks(context: Context) -> list[str]:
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


def start_attempts(context: Context) -> None:
    """Give a worker every attempt that is marked as running. After a crash, that is where they go on."""
    for key in context.checkpoint.with_status("running"):
        if key not in context.workers:
            context.workers.start(key, partial(_work, context.workers, context.build, _job(context, key)))


def inherited(context: Context, key: str) -> list[str]:
    """The accepted tasks whose work is in this one's tree, in the order of their acceptance."""
    tasks, seen, pending = context.checkpoint.tasks, set[str](), [key]
    while pending:
        new = set(context.build.task(pending.pop()).depends_on) - seen
        seen |= new
        pending += new
    first = max(tasks[other].inherits for other in (key, *seen))
    return [other for other in context.checkpoint.accepted if other in seen or tasks[other].order <= first]


def attempts_of(context: Context, key: str) -> list[AttemptResult]:
    return [context.build.result(key, number + 1) for number in range(context.checkpoint.tasks[key].attempt)]


def attempts_left(context: Context, key: str) -> bool:
    """The attempt after a dispute only runs the amended tests, and so is free."""
    progress = context.checkpoint.tasks[key]
    amendments = sum(
        any(ruling.ruling != "stands" for ruling in context.build.result(key, number).rulings)
        for number in range(1, progress.attempt)
    )
    return progress.attempt - amendments <= context.checkpoint.max_retries


def demands_on(
    context: Context, results: Iterable[AttemptResult], to_come: Collection[PlannedTask] = ()
) -> Demands:
    """What a tree with this work in it must pass, while the tasks `to_come` are not in it."""
    ground, results = context.groundwork(), list(results)
    is_whole = not any(map(_writes_code, to_come))
    last = context.build.verification(context.checkpoint.version)
    return Demands(
        checks=ground.checks,
        origin=ground.assembler.origin,
        baseline=ground.baseline,
        tests={result.suite.path: result.suite.names for result in results if result.suite},
        all_checks=is_whole,
        kept_checks={label for result in results for label, passed in result.gates.checks.items() if passed},
        unfinished={path for task in to_come for path in task.files},
        launch=context.checkpoint.launch if is_whole else None,
        watched=last.gates.suspects if last else (),
    )


def _concerns(task: PlannedTask, failed: str, build: Build) -> bool:
    """Whether a failure of that task, or of the whole where none is named, is this one's to avoid."""
    files = build.task(failed).files if failed else []
    return not files or bool(set(files) & set(task.files))


def _writes_code(task: PlannedTask) -> bool:
    return any(not path.endswith(_DOCUMENTS) for path in task.files)


def _job(context: Context, key: str) -> Job:
    build, now, ground = context.build, context.checkpoint, context.groundwork()
    task, progress, before = build.task(key), now.tasks[key], inherited(context, key)
    results = [build.accepted_result(other, now) for other in before]
    assembler = ground.assembler
    installable, packages = assembler.assemble(results), assembler.named(task.packages, task.dev_packages)
    base = assembler.with_commands(assembler.assemble(results, packages) if packages else installable)
    others = [
        build.task(other) for other in now.with_status("pending", "running", "accepted") if other != key
    ]
    inside = set(before)
    demands = demands_on(context, results, [other for other in others if other.key not in inside])
    if task.files and not _writes_code(task):
        demands = replace(demands, all_checks=False, launch=None)  # a document cannot mend the program
    elif not (task.files or task.tests or demands.launch or assembler.existing):
        demands = replace(demands, launch=readme_command(base.text("README.md")))
    history = [build.result(key, number) for number in range(1, progress.attempt)]
    feedback = build.review(key, progress.attempt - 1).feedback if history else ""
    if not history and now.setback and task.plan == now.plan and _concerns(task, now.setback.task, build):
        feedback = f"{now.setback.summary}\n{now.setback.detail}".strip()
    direct = task.depends_on or before[-3:]
    return Job(
        bench=Bench(
            team=ground.team,
            lab=ground.lab,
            task=task,
            key=f"p{task.plan}.{task.id}.a{progress.attempt}",
            installable=installable,
            state_dir=build.folder / "toolkits",
        ),
        engines=context.engines,
        assembler=assembler,
        number=progress.attempt,
        base=base,
        demands=demands,
        owners={path.lower(): other.id for other in others for path in (*other.files, other.tests) if path},
        neighbours=[path for other in [*direct, *reversed(before)][:20] for path in build.task(other).files],
        history=history,
        feedback=feedback,
        has_proving_check=bool(ground.proving_checks),
        may_dispute=progress.disputes < now.limits.max_disputes,
        is_last_chance=not attempts_left(context, key),
        thorough=now.options.thorough,
    )


def _work(workers: Workers, build: Build, job: Job) -> None:
    if not build.finished_result(job.bench.task.key, job.number):
        build.save(workers.perform(job))
