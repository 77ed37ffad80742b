"""Taking a role's tests into a tree. They may join an old file, but leave every old test as it was."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from hive.gates.static.declared import declared_tests
from hive.gates.static.protected import altered_tests, only_adds_cases
from hive.gates.static.python import syntax_error
from hive.gates.strength.additions import Weakening, with_additions
from hive.i18n import english
from hive.repo.units import units_of, without_cases
from hive.roles.naming import free_test_path
from hive.roles.replies.remarks import coverage_in
from hive.roles.task_context import TaskContext
from hive.roles.tester import Offer, is_support
from hive.storage.records import Changes, Suite
from hive.workspace.trees import Tree


class Unusable(ValueError):
    """The message goes back to the role."""


@dataclass(frozen=True)
class Joined:
    suite: Suite  # with nothing in `proving` yet
    complaint: str  # about a file that was left out


def joined(attempt: TaskContext, base: Tree, offer: Offer) -> Joined:
    """What is new in the offer since `base`."""
    recipe, path, tree = attempt.context.recipe, attempt.task.tests, offer.tree
    if tree.entries.get(path) in (None, base.entries.get(path)):
        raise Unusable(
            next(iter(offer.refusals), english("The reply held no usable test for {path}.", path=path))
        )
    if (
        path.endswith(".py")
        and (error := syntax_error(tree.text(path), may_be_newer=not recipe.is_stack))
        and not syntax_error(base.text(path), may_be_newer=not recipe.is_stack)
    ):
        raise Unusable(english("{path} does not parse: {why}", path=path, why=error))
    support, left_out = _support(attempt, base, tree)
    entry = tree.entries[path]
    if path in base and not only_adds_cases(recipe, base, tree, path):
        path, entry = _beside_the_old(attempt, base, tree)
    old = declared_tests(path, base.text(path), recipe)
    names = [
        name
        for name in declared_tests(path, base.overlay({path: entry}).text(path), recipe)
        if name not in old
    ]
    if not names:
        raise Unusable(english("The reply held no usable test for {path}.", path=path))
    suite = Suite(path, entry, names, [], support=support, covers=coverage_in(offer.remarks, names))
    return Joined(suite, next(iter([*offer.refusals, *left_out]), ""))


def without(suite: Suite, tree: Tree, names: set[str]) -> Suite:
    """The suite less these tests. `tree` only lends its store."""
    source = tree.store.blob(suite.entry.split()[1])
    entry = tree.store.store(without_cases(suite.path, source, names), suite.entry.split()[0])
    names_left, proving = (
        [name for name in each if name not in names] for each in (suite.names, suite.proving)
    )
    return replace(suite, entry=entry, names=names_left, proving=proving)


def _beside_the_old(attempt: TaskContext, base: Tree, tree: Tree) -> tuple[str, str]:
    """For a file that was sent with only the new tests in it: they are appended, or get a file of their own."""
    path, why = attempt.task.tests, english("an old test or import is changed or missing")
    if path.endswith(".py"):
        try:
            text = with_additions(base.text(path), tree.text(path))
            return path, attempt.editor.with_files(base, {path: text}).entries[path]
        except Weakening as error:
            why = error.args[0]
    old, new = (
        {unit.tokens for unit in units_of(path, side.content(path) or b"") or () if unit.kind == "case"}
        for side in (base, tree)
    )
    if old & new or f"class {PurePosixPath(path).stem}" in tree.text(path):
        raise Unusable(
            english("Only add to {path}, and leave the rest of it as it is: {why}", path=path, why=why)
        )
    return free_test_path(path, {PurePosixPath(each).name.lower() for each in base.entries}), tree.entries[
        path
    ]


def _support(attempt: TaskContext, base: Tree, tree: Tree) -> tuple[Changes, list[str]]:
    recipe, support, left_out = attempt.context.recipe, Changes(), list[str]()
    for path, entry in tree.changes_since(base).items():
        if path == attempt.task.tests or path in attempt.task.files:
            continue  # the tester's idea of the code is of no use
        if is_support(attempt, path) and not altered_tests(recipe, base, base.overlay({path: entry})):
            support[path] = entry
        else:
            left_out.append(
                english(
                    "{path} was left out: add only tests, fixtures and data, and change no old one.",
                    path=path,
                )
            )
    return support, left_out
