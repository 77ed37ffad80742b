"""The only way to DONE: a fresh copy installs, every check passes, and there is evidence."""

from collections.abc import Iterator
from dataclasses import replace

from hive.gates.inspection import inspect
from hive.gates.trial import try_out
from hive.i18n import english, tr
from hive.orchestrator.attempt import describe
from hive.orchestrator.checkpoint import Setback
from hive.orchestrator.context import Context, Groundwork
from hive.orchestrator.delivery import deliver
from hive.orchestrator.evidence import gather_evidence
from hive.orchestrator.finishing import finished_tree, test_commands
from hive.orchestrator.machine import Move
from hive.orchestrator.scheduling import demands_on
from hive.storage.records import Failure, GateResult, Verification
from hive.workspace.trees import Tree


def verifying(context: Context) -> Move:
    now, ground = context.checkpoint, context.groundwork()
    stack, recipe, (tree, usage) = ground.assembler.stack, ground.lab.recipe, finished_tree(context)
    has_readme = recipe.is_stack or not ground.lab.existing

    def verify() -> GateResult:
        stub = inspect(tree, ground.assembler.origin, recipe, ground.checks, words=ground.team.words.text)
        demands = replace(demands_on(context, context.accepted_results()), fresh=True, whole=True)
        return GateResult(stub) if stub else try_out(ground.lab, tree, demands)

    gates = context.audit.once(
        f"p{now.plan}.verify",
        GateResult,
        verify,
        lambda gates: tr("fresh copy: {outcome}", outcome=describe(gates)),
    )
    verification = Verification(
        version=now.version,
        tree=tree.sha,
        gates=gates,
        evidence=gather_evidence(context, set(gates.passed), gates.tests_passed),
        proving_checks=[label for label in ground.proving_checks if gates.checks.get(label)],
        install=list(stack.readme_install) if has_readme else [],
        run=usage,
        test=test_commands(stack, tree) if has_readme else [],
        unguarded=[*ground.unguarded, *gates.unguarded, *_also_unguarded(ground, tree, gates)],
    )
    context.build.save(verification)
    if failure := gates.failure or lack_of_evidence(verification):
        now.setback = Setback(failure.summary, failure.detail)
        return Move("needs_repair", failure.summary)
    deliver(context, tree)
    now.setback = None
    return Move("verified", tr("a fresh copy installs and passes every check"))


def _also_unguarded(ground: Groundwork, tree: Tree, gates: GateResult) -> Iterator[str]:
    if red := gates.old_failures:
        yield english(
            "Old tests that fail with and without the change: {count:d}, such as {test}",
            count=len(red),
            test=red[0],
        )
    changed = tree.changes_since(ground.assembler.origin) if ground.lab.existing else ()
    if outside := [path for path in changed if not ground.lab.recipe.part_of(path)]:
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
