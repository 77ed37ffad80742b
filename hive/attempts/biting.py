"""Tests must bite: a green attempt is sabotaged, and the tester gets back what its tests did not notice."""

from contextlib import suppress
from dataclasses import replace

from hive.attempts.coding import carried_over, submit
from hive.attempts.joining import Unusable, joined
from hive.attempts.spec import Attempt
from hive.attempts.suites import vetted
from hive.engines.builtin import Draft
from hive.gates.static.declared import covering_tests
from hive.gates.static.protected import is_test_material
from hive.gates.strength.sabotage import Witnesses, sabotage, work_faults
from hive.i18n import english
from hive.repo.paths import purpose_of
from hive.repo.units import units_of
from hive.roles.tester import Offer, write_more_tests
from hive.storage.records import AttemptResult, Sabotage, Suite
from hive.workspace.trees import EMPTY_TREE, Tree


def with_sabotage(attempt: Attempt, result: AttemptResult) -> AttemptResult:
    """Better tests may turn the attempt red."""
    is_sound = attempt.context.policies["tester"].writes_sound_tests
    sendbacks, step = attempt.context.settings.orchestrator.max_test_sendbacks if is_sound else 0, attempt
    for round_ in range(1, sendbacks + 2):
        result.sabotage = found = _sabotaged(step, result)
        if round_ > sendbacks or not (found and found.missed and result.suite):
            break
        step = replace(attempt, key=f"{attempt.key}.more{round_}")
        if not (suite := _extended(step, result, result.suite, found)):
            break
        result = submit(
            step, suite, Draft(carried_over(step, result, suite), [], result.engine, result.remarks)
        )
        if result.gates.failure:
            break
    return result


def _sabotaged(attempt: Attempt, result: AttemptResult) -> Sabotage | None:
    task, recipe, store = attempt.task, attempt.context.recipe, attempt.base.store
    tree, suite = store.tree(result.tree), result.suite
    witnesses = {number: _witnesses(attempt, result, tree, number) for number in task.requirements}
    if not (witnesses := {number: each for number, each in witnesses.items() if each.tests or each.commands}):
        return None
    has_commands = any(each.commands for each in witnesses.values())
    paths = [
        path
        for path in dict.fromkeys(task.subject or [*result.changes, *task.files])
        if not (is_test_material(recipe, path) or recipe.is_lock_file(path))
        and (has_commands or not (recipe.is_manifest(path) or purpose_of(path) in ("docs", "changelog")))
    ]

    def compute() -> Sabotage:
        faults = work_faults(tree, store.tree(EMPTY_TREE) if task.subject else attempt.assembler.start, paths)
        return (
            sabotage(attempt.environments, tree, faults, suite.path if suite else "", witnesses)
            if faults
            else Sabotage()
        )

    def describe(found: Sabotage) -> str:
        if found.missed:
            return english("sabotage: the tests of requirement {number} notice none", number=found.missed[0])
        counts = {"noticed": max(found.tried - len(found.survivors), 0), "tried": found.tried}
        return english("sabotage: {noticed} of {tried} faults noticed", **counts) if found.tried else ""

    return attempt.once("sabotage", Sabotage, compute, describe)


def _witnesses(attempt: Attempt, result: AttemptResult, tree: Tree, requirement: int) -> Witnesses:
    task, suite = attempt.task, result.suite
    commands = [
        each.command
        for each in task.proofs
        if each.requirement == requirement and each.command in result.gates.proved
    ]
    if not suite:
        return Witnesses([], commands, " ".join(commands))
    tests, source = covering_tests(suite, suite.proving, task, requirement), tree.content(suite.path) or b""
    cases = [
        source[unit.start : unit.end] for unit in units_of(suite.path, source) or () if unit.name in tests
    ]
    return Witnesses(tests, commands, b"\n".join(cases or [source]).decode(errors="replace"))


def _extended(attempt: Attempt, result: AttemptResult, suite: Suite, found: Sabotage) -> Suite | None:
    tree = attempt.base.store.tree(result.tree).overlay(suite.files)
    offer = write_more_tests(attempt, "tester", tree, found.survivors, found.missed)
    # Tests that prove nothing are no loss, so a reply that does not add to them replaces them.
    files = {suite.path: offer.tree.entries.get(suite.path)}
    with suppress(Unusable):
        added = joined(attempt, tree, offer).suite
        files = added.files if added.path == suite.path else files
    if files[suite.path] == suite.entry:
        return None
    extended = vetted(
        attempt, "tester", Offer(attempt.base.overlay(suite.files | files), offer.remarks, []), suite
    )[0]
    if not extended or extended.path != suite.path:
        return None
    extended.rulings = [*suite.rulings, *extended.rulings]
    return extended
