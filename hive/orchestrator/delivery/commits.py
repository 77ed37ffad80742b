"""Turning verified work into commits, one a task, and handing them over."""

import time
from itertools import count
from pathlib import Path

from filelock import FileLock

from hive.builds.checkpoint import Checkpoint
from hive.builds.store import Build
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.delivery.messages import commit_message, without_mentions
from hive.orchestrator.preparation import prepare
from hive.settings.paths import projects_dir
from hive.workspace import projects
from hive.workspace.trees import Tree


def deliver(context: BuildContext, tree: Tree) -> Checkpoint:
    checkpoint, brief = context.checkpoint, prepare(context).assembler.brief
    if checkpoint.only_judges:
        return checkpoint.changed(project=context.build.request.existing).with_latest(summary=brief.summary)
    commit = context.journal.once(
        f"p{checkpoint.plan}.commits",
        str,
        lambda: _commits(context, tree),
        lambda commit: english("one commit a task, up to {commit}", commit=commit[:8]),
    )
    checkpoint = checkpoint.with_latest(summary=brief.summary)
    return hand_over(context.build, checkpoint, commit, brief.name) if context.delivers else checkpoint


def hand_over(build: Build, checkpoint: Checkpoint, commit: str, name: str) -> Checkpoint:
    """Safe to repeat after a crash at any point."""
    start, store, branch = checkpoint.versions[-1].merge or checkpoint.versions[-1].start, build.store, ""
    wanted = f"hive/{name}" + (f"-v{checkpoint.version}" if checkpoint.version > 1 else "")
    if start:
        projects.restore_start(
            store, start, commit, Path(build.request.existing or checkpoint.project), build.folder
        )
    if project := build.request.existing:
        # A pull request stays on one branch.
        earlier = checkpoint.versions[-2].branch if checkpoint.options.pr and checkpoint.version > 1 else ""
        branch = projects.deliver_branch(store, commit, start, Path(project), wanted, earlier)
    elif project := checkpoint.project:
        branch = projects.deliver_update(store, commit, start, Path(project), wanted)
    elif project := checkpoint.options.out:
        projects.deliver_new(store, commit, Path(project), build.id)
    else:
        projects_dir().mkdir(parents=True, exist_ok=True)
        with FileLock(projects_dir().parent / "projects.lock"):
            folders = (projects_dir() / (name if number == 1 else f"{name}-{number}") for number in count(1))
            project = str(next(folder for folder in folders if projects.is_free_for(folder, build.id)))
            projects.deliver_new(store, commit, Path(project), build.id)
    return checkpoint.changed(project=project).with_latest(
        commit=commit, branch=branch, delivered=time.time()
    )


def _commits(context: BuildContext, final: Tree) -> str:
    """The files that code adds at the end go into the last task's commit."""
    assembler, results = prepare(context).assembler, context.accepted_results()
    version, store = context.checkpoint.versions[-1], context.build.store
    identity = projects.identity(
        Path(context.build.request.existing or context.checkpoint.project or store.folder)
    )
    commit, last = version.merge or version.start, assembler.merged or assembler.origin
    for number, result in enumerate(results, 1):
        tree = final if number == len(results) else assembler.assemble(results[:number])
        if tree.sha != last.sha or (number == len(results) and commit == version.start):
            message = commit_message(context.build.task(result.task), assembler.brief, version.log)
            message = without_mentions(message) if context.checkpoint.forge else message
            commit, last = store.commit(tree, commit, message, identity), tree
    return commit
