"""What code, rather than a model, does to an attempt's files: it declares packages, refreshes lock files and formats."""

from collections.abc import Callable

from msgspec import Struct

from hive.gates.declared import declared_tests
from hive.i18n import tr
from hive.orchestrator.job import Job
from hive.recipes.checks import formatted, formatters_of
from hive.recipes.dependencies import with_locks, with_packages
from hive.recipes.sites import InstallError
from hive.storage.records import Changes
from hive.workspace.trees import Tree


class Upkeep(Struct):
    changes: Changes = {}
    error: str = ""  # the installer's


def declared_packages(job: Job) -> Upkeep:
    """The plan's packages, in the project's manifests. A stack merges them itself."""
    lab, task, base = job.bench.lab, job.bench.task, job.base
    if lab.recipe.is_stack or not (task.packages or task.dev_packages):
        return Upkeep()
    files = [*task.files, task.tests]
    key = f"p{task.plan}.{task.id}.packages.{base.sha[:8]}"
    return _once(job, key, base, lambda: with_packages(lab, base, files, task.packages, task.dev_packages))


def locked_and_formatted(job: Job, tree: Tree) -> Upkeep:
    lab, tests = job.bench.lab, job.bench.task.tests
    changed = tree.changes_since(job.base)
    must_lock = any(part.lock for part in lab.recipe.parts) and (
        any(map(lab.recipe.is_manifest, tree.changes_since(job.assembler.start)))
    )
    if not (must_lock or any(each.files(changed, tree) for each in formatters_of(lab.recipe))):
        return Upkeep()

    def finish() -> Tree:
        locked = with_locks(lab, tree, job.assembler.start) if must_lock else tree
        tidy = locked.overlay(formatted(lab, locked, job.base, changed))
        # A formatter's settings are within the Coder's reach, and the tests are not.
        names = (
            [declared_tests(tests, each.text(tests), lab.recipe) for each in (tree, tidy)]
            if tests in tree
            else [0, 0]
        )
        return tidy if names[0] == names[1] else tidy.overlay({tests: tree.entries[tests]})

    return _once(job, f"{job.bench.key}.upkeep", tree, finish)


def _once(job: Job, key: str, tree: Tree, act: Callable[[], Tree]) -> Upkeep:
    def compute() -> Upkeep:
        try:
            return Upkeep(act().changes_since(tree))
        except InstallError as error:
            return Upkeep(error=str(error))

    def describe(done: Upkeep) -> str:
        return (
            tr("the project's own tools updated {files}", files=", ".join(list(done.changes)[:6]))
            if done.changes
            else ""
        )

    return job.bench.team.audit.once(key, Upkeep, compute, describe, job.bench.task.key)
