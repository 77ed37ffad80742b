"""What a finished build has to teach, read from its records."""

from contextlib import suppress

from hive.builds.checkpoint import Checkpoint
from hive.builds.store import Build
from hive.errors import HiveError
from hive.settings.schema import Settings


def learn_from(build: Build, checkpoint: Checkpoint, settings: Settings) -> None:
    """Nothing here can undo a DONE."""
    from hive.learning.library import Lesson, learn

    if not checkpoint.brief or checkpoint.versions[-1].restores or checkpoint.only_judges:
        return
    if any(version.quoted for version in checkpoint.versions):
        return  # a stranger's words must not reach later builds
    with suppress(HiveError, OSError):
        results = build.accepted_results(checkpoint)
        version = checkpoint.versions[-1]
        fixes = []
        for result in results:
            if result.attempt > 1:
                before = build.result(result.task, result.attempt - 1)
                if (failure := before.gates.failure) and before.changes and before.changes != result.changes:
                    failed_tree = build.store.tree(before.tree)
                    diff = build.store.tree(result.tree).diff_since(failed_tree, result.changes)
                    fixes.append((f"{failure.summary}\n{failure.detail}", diff[diff.find("@@") :]))
        lesson = Lesson(
            build=build.id,
            version=checkpoint.version,
            name=checkpoint.brief.name,
            idea=version.request or build.request.idea,
            summary=checkpoint.brief.summary,
            requirements=checkpoint.brief.requirements,
            stack=checkpoint.stack,
            tasks=[(task.title, task.files) for task in map(build.task, checkpoint.accepted)],
            packages=sorted({entry for result in results for entry in result.packages.values() if entry}),
            fixes=fixes,
            preferences=[answer for _, answer in version.answers],
        )
        learn(settings, lesson)
