"""The only way to DONE: a fresh copy installs, every check passes, and there is evidence."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from hive.builds.checkpoint import Setback
from hive.gates.candidate import Candidate
from hive.gates.dynamic.usage import Usage
from hive.gates.order import describe, run_checks
from hive.i18n import english
from hive.orchestrator.context import BuildContext, BuildSetup
from hive.orchestrator.delivery.commits import deliver
from hive.orchestrator.delivery.finishing import finished_tree, test_commands
from hive.orchestrator.evidence import gather_evidence
from hive.orchestrator.machine import Move
from hive.orchestrator.preparation import prepare
from hive.orchestrator.scheduling import required_of
from hive.orchestrator.second_look import repair_for, take_a_second_look
from hive.storage.records import Failure, GateResult, SecondLook, Verification
from hive.workspace.trees import Tree


def verifying(context: BuildContext) -> Move:
    if context.checkpoint.must_plan:
        setback = Setback(english("The user's advice has added a requirement"))
        return Move("needs_repair", setback.summary, checkpoint=context.checkpoint.changed(setback=setback))
    checkpoint, (tree, usages) = context.checkpoint, finished_tree(context)
    verification = _verification(context, tree, usages)
    failure = verification.gates.failure or lack_of_evidence(verification)
    # Someone else's change gets no retry, so a second look is the last chance to turn a doubt into a test.
    is_worth_a_look = not (verification.gates.failure if checkpoint.only_judges else failure)
    if is_worth_a_look and checkpoint.looks < max(context.settings.proof.second_looks, 1):
        look = take_a_second_look(context, tree)
        repair = repair_for(context, tree, look) if look.findings and not checkpoint.only_judges else None
        failure = _found_by(look) or failure
        look = structs.replace(
            look, findings=(checkpoint.look.findings if checkpoint.look else {}) | look.findings
        )
        checkpoint = checkpoint.changed(look=look, looks=checkpoint.looks + 1, repair=repair)
        context = replace(context, checkpoint=checkpoint)
        verification.evidence = gather_evidence(context, verification.gates)
    if checkpoint.only_judges and checkpoint.look:
        failure = _found_by(checkpoint.look) or failure
    verification.second_look = checkpoint.look
    context.build.save(verification)
    if failure:
        setback = Setback(failure.summary, failure.detail)
        return Move("needs_repair", failure.summary, checkpoint=checkpoint.changed(setback=setback))
    delivered = deliver(context, tree).changed(setback=None)
    return Move("verified", english("a fresh copy installs and passes every check"), checkpoint=delivered)


def _found_by(look: SecondLook) -> Failure | None:
    if not look.findings:
        return None
    detail = "\n".join(f"{test}: {finding}" for test, finding in look.findings.items())
    return Failure(
        "verifier", english("The second look found a fault: {test}", test=next(iter(look.findings))), detail
    )


def _verification(context: BuildContext, tree: Tree, usages: list[Usage]) -> Verification:
    checkpoint, setup = context.checkpoint, prepare(context)
    stack, recipe = setup.assembler.stack, setup.environments.recipe
    has_readme = recipe.is_stack or not setup.environments.existing

    def verify() -> GateResult:
        required = replace(required_of(context, context.accepted_results()), fresh=True, whole=True)
        # Work that is only judged is not delivered, so nothing is said of how to run it.
        required = replace(required, usages=() if checkpoint.only_judges else usages)
        origin, words = setup.assembler.origin, setup.runner.context.words.text
        return run_checks(Candidate(setup.environments, tree, origin, required, origin, words))

    gates = context.journal.once(
        f"p{checkpoint.plan}.verify",
        GateResult,
        verify,
        lambda gates: english("fresh copy: {outcome}", outcome=describe(gates)),
    )
    return Verification(
        version=checkpoint.version,
        tree=tree.sha,
        gates=gates,
        evidence=gather_evidence(context, gates),
        proving_checks=[label for label in setup.proving_checks if gates.checks.get(label)],
        install=list(stack.readme_install) if has_readme else [],
        run=gates.ran or ([gates.launched] if gates.launched else []),
        test=test_commands(stack, tree) if has_readme else [],
        unguarded=[*setup.unguarded, *gates.unguarded, *_also_unguarded(setup, tree, gates)],
    )


def _also_unguarded(setup: BuildSetup, tree: Tree, gates: GateResult) -> Iterator[str]:
    if red := gates.old_failures:
        yield english(
            "Old tests that fail with and without the change: {count:d}, such as {test}",
            count=len(red),
            test=red[0],
        )
    if skipped := gates.skipped:
        yield english("New tests that are skipped on this machine: {tests}", tests=", ".join(skipped[:5]))
    changed = tree.changes_since(setup.assembler.origin) if setup.environments.existing else ()
    if outside := [path for path in changed if not setup.environments.recipe.part_of(path)]:
        yield english("No part of the recipe covers the change to {files}.", files=", ".join(outside[:5]))


def lack_of_evidence(verification: Verification) -> Failure | None:
    """A requirement without a test of its own is allowed only beside a check of the user's that now passes."""
    if unmet := [entry for entry in verification.evidence if entry.status == "unmet"]:
        detail = "\n".join(f"{entry.requirement}. {entry.text} ({entry.note})" for entry in unmet)
        return Failure(
            "evidence", english("Requirement {number} is not met", number=unmet[0].requirement), detail
        )
    unverified = [entry for entry in verification.evidence if entry.status == "unverified"]
    if unverified and not verification.proving_checks:
        detail = "\n".join(f"{entry.requirement}. {entry.text} ({entry.note})" for entry in unverified)
        return Failure(
            "evidence",
            english("Requirement {number} is unverified", number=unverified[0].requirement),
            detail,
        )
    needs_no_test = all(entry.status in ("verified", "inspected") for entry in verification.evidence)
    if not (verification.gates.tests_passed or verification.proving_checks or needs_no_test):
        return Failure("evidence", english("No check ran and passed"))
    return None
