"""Turning verified work into commits, one a task, and handing them over."""

import time
from itertools import count
from pathlib import Path

from filelock import FileLock

from hive.i18n import tr
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Checkpoint
from hive.orchestrator.context import Context
from hive.settings.paths import projects_dir
from hive.workspace import projects
from hive.workspace.trees import Tree


def deliver(context: Context, tree: Tree) -> None:
    now, brief = context.checkpoint, context.groundwork().assembler.brief
    commit = context.audit.once(
        f"p{now.plan}.commits",
        str,
        lambda: _commits(context, tree),
        lambda commit: tr("one commit a task, up to {commit}", commit=commit[:8]),
    )
    now.versions[-1].summary = brief.summary
    if context.delivers:
        hand_over(context.build, now, commit, brief.name)


def hand_over(build: Build, now: Checkpoint, commit: str, name: str) -> None:
    """Safe to repeat after a crash at any point."""
    version, store = now.versions[-1], build.store
    branch = f"hive/{name}" + (f"-v{now.version}" if now.version > 1 else "")
    if existing := build.request.existing:
        now.project = existing
        version.branch = projects.deliver_branch(store, commit, version.start, Path(existing), branch)
    elif now.project:
        version.branch = projects.deliver_update(store, commit, version.start, Path(now.project), branch)
    elif now.options.out:
        projects.deliver_new(store, commit, Path(now.options.out), build.id)
        now.project = now.options.out
    else:
        projects_dir().mkdir(parents=True, exist_ok=True)
        with FileLock(projects_dir().parent / "projects.lock"):
            folders = (projects_dir() / (name if number == 1 else f"{name}-{number}") for number in count(1))
            folder = next(folder for folder in folders if projects.is_free_for(folder, build.id))
            projects.deliver_new(store, commit, folder, build.id)
        now.project = str(folder)
    version.commit, version.delivered = commit, time.time()


def _commits(context: Context, final: Tree) -> str:
    """The files that code adds at the end go into the last task's commit."""
    assembler, results = context.groundwork().assembler, context.accepted_results()
    commit = context.checkpoint.versions[-1].start
    for number, result in enumerate(results, 1):
        task = context.build.task(result.task)
        tree = final if number == len(results) else assembler.assemble(results[:number])
        covered = "".join(f"\n- {assembler.brief.requirements[each - 1]}" for each in task.requirements)
        commit = context.build.store.commit(
            tree, commit, f"{task.id}: {task.title}\n{covered}".strip() + "\n"
        )
    return commit
