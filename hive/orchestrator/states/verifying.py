"""The only way to DONE: a fresh copy installs, every check passes, and there is evidence."""

from collections.abc import Iterator
from dataclasses import replace

from hive.builds.checkpoint import Setback
from hive.gates.candidate import Candidate
from hive.gates.order import describe, run_checks
from hive.i18n import english
from hive.orchestrator.context import BuildContext, BuildSetup
from hive.orchestrator.delivery.commits import deliver
from hive.orchestrator.delivery.finishing import finished_tree, test_commands
from hive.orchestrator.evidence import gather_evidence
from hive.orchestrator.machine import Move
from hive.orchestrator.preparation import prepare
from hive.orchestrator.scheduling import required_of
from hive.storage.records import Failure, GateResult, Verification
from hive.workspace.trees import Tree


def verifying(context: BuildContext) -> Move:
    checkpoint, setup = context.checkpoint, prepare(context)
    stack, recipe, (tree, usage) = setup.assembler.stack, setup.environments.recipe, finished_tree(context)
    has_readme = recipe.is_stack or not setup.environments.existing

    def verify() -> GateResult:
        required = replace(required_of(context, context.accepted_results()), fresh=True, whole=True)
        origin, words = setup.assembler.origin, setup.runner.context.words.text
        return run_checks(Candidate(setup.environments, tree, origin, required, origin, words))

    gates = context.journal.once(
        f"p{checkpoint.plan}.verify",
        GateResult,
        verify,
        lambda gates: english("fresh copy: {outcome}", outcome=describe(gates)),
    )
    verification = Verification(
        version=checkpoint.version,
        tree=tree.sha,
        gates=gates,
        evidence=gather_evidence(context, set(gates.passed), gates.tests_passed),
        proving_checks=[label for label in setup.proving_checks if gates.checks.get(label)],
        install=list(stack.readme_install) if has_readme else [],
        run=usage,
        test=test_commands(stack, tree) if has_readme else [],
        unguarded=[*setup.unguarded, *gates.unguarded, *_also_unguarded(setup, tree, gates)],
    )
    context.build.save(verification)
    if failure := gates.failure or lack_of_evidence(verification):
        setback = Setback(failure.summary, failure.detail)
        return Move("needs_repair", failure.summary, checkpoint=checkpoint.changed(setback=setback))
    delivered = deliver(context, tree).changed(setback=None)
    return Move("verified", english("a fresh copy installs and passes every check"), checkpoint=delivered)


def _also_unguarded(setup: BuildSetup, tree: Tree, gates: GateResult) -> Iterator[str]:
    if red := gates.old_failures:
        yield english(
            "Old tests that fail with and without the change: {count:d}, such as {test}",
            count=len(red),
            test=red[0],
        )
    changed = tree.changes_since(setup.assembler.origin) if setup.environments.existing else ()
    if outside := [path for path in changed if not setup.environments.recipe.part_of(path)]:
        yield english("No part of the recipe covers the change to {files}.", files=", ".join(outside[:5]))


def lack_of_evidence(verification: Verification) -> Failure | None:
    """A requirement without a test of its own is allowed only beside a check of the user's that now passes."""
    unverified = [entry for entry in verification.evidence if entry.status == "unverified"]
    if unverified and not verification.proving_checks:
        detail = "\n".join(f"{entry.requirement}. {entry.text} ({entry.note})" for entry in unverified)
        return Failure(
            "evidence",
            english("Requirement {number} is unverified", number=unverified[0].requirement),
            detail,
        )
    if not (verification.gates.tests_passed or verification.proving_checks):
        return Failure("evidence", english("No check ran and passed"))
    return None
