"""What code, rather than a model, does to an attempt's files: it declares packages, refreshes lock files and formats."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import Struct

from hive.attempts.spec import Attempt
from hive.gates.static.declared import declared_tests
from hive.i18n import english
from hive.recipes.checkouts import InstallError
from hive.recipes.checks import formatted, formatters_of
from hive.recipes.dependencies import with_locks, with_packages
from hive.recipes.manifests import BadManifest
from hive.roles.plan_rules import checked_packages
from hive.storage.records import Changes, Suite
from hive.workspace.trees import Tree


class Upkeep(Struct):
    changes: Changes = {}
    error: str = ""  # the installer's


def with_planned_packages(attempt: Attempt) -> Attempt:
    """Declared in the project's manifests by its own tool. A stack has merged them already."""
    task, base, files = attempt.task, attempt.base, [*attempt.task.files, attempt.task.tests]
    if attempt.context.recipe.is_stack or not (task.packages or task.dev_packages):
        return attempt
    key = f"p{task.plan}.{task.id}.packages.{base.sha[:8]}"
    done = _once(
        attempt,
        key,
        base,
        lambda: with_packages(attempt.environments, base, files, task.packages, task.dev_packages),
    )
    if done.error:
        raise InstallError(done.error)
    return replace(attempt, base=base.overlay(done.changes), declared=done.changes)


def with_more_packages(attempt: Attempt, tree: Tree, entries: Sequence[str], is_dev: bool) -> Tree:
    """For the Coder's tool. Raises InstallError."""
    recipe, assembler, files = (
        attempt.context.recipe,
        attempt.assembler,
        [*attempt.task.files, attempt.task.tests],
    )
    try:
        runtime, dev = checked_packages(
            {"dev_packages" if is_dev else "packages": entries}, recipe.part_for(files), recipe
        )
        if recipe.is_stack:
            return assembler.with_packages(tree, assembler.named(runtime, dev))
    except BadManifest as error:
        raise InstallError(str(error)) from error
    return with_locks(
        attempt.environments, with_packages(attempt.environments, tree, files, runtime, dev), assembler.start
    )


def locked_and_formatted(attempt: Attempt, tree: Tree, suite: Suite | None) -> Upkeep:
    """Someone else's change is judged as it stands."""
    environments, tests = attempt.environments, attempt.task.tests
    changed = tree.changes_since(attempt.base)
    if attempt.spec.head:
        changed = dict(suite.files) if suite else {}
    must_lock = (
        not attempt.spec.head
        and any(part.lock for part in environments.recipe.parts)
        and (any(map(environments.recipe.is_manifest, tree.changes_since(attempt.assembler.start))))
    )
    if not (must_lock or any(each.files(changed, tree) for each in formatters_of(environments.recipe))):
        return Upkeep()

    def finish() -> Tree:
        locked = with_locks(environments, tree, attempt.assembler.start) if must_lock else tree
        tidy = locked.overlay(formatted(environments, locked, attempt.base, changed))
        # A formatter's settings are within the Coder's reach, and the tests are not.
        names = (
            [declared_tests(tests, each.text(tests), environments.recipe) for each in (tree, tidy)]
            if tests in tree
            else [0, 0]
        )
        return tidy if names[0] == names[1] else tidy.overlay({tests: tree.entries[tests]})

    return _once(attempt, f"{attempt.key}.upkeep", tree, finish)


def _once(attempt: Attempt, key: str, tree: Tree, act: Callable[[], Tree]) -> Upkeep:
    def compute() -> Upkeep:
        try:
            return Upkeep(act().changes_since(tree))
        except InstallError as error:
            return Upkeep(error=str(error))

    def describe(done: Upkeep) -> str:
        return (
            english("the project's own tools updated {files}", files=", ".join(list(done.changes)[:6]))
            if done.changes
            else ""
        )

    return attempt.services.journal.once(key, Upkeep, compute, describe, attempt.task.key)
