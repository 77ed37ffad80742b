"""The only way to DONE: a fresh copy installs, every check passes, and there is evidence."""

from dataclasses import replace

from hive.gates.inspection import inspect
from hive.gates.trial import try_out
from hive.i18n import english, tr
from hive.orchestrator.attempt import describe
from hive.orchestrator.checkpoint import Setback
from hive.orchestrator.context import Context
from hive.orchestrator.delivery import deliver
from hive.orchestrator.evidence import gather_evidence
from hive.orchestrator.finishing import finished_tree
from hive.orchestrator.machine import Move
from hive.orchestrator.scheduling import demands_on
from hive.storage.records import Failure, GateResult, Verification


def verifying(context: Context) -> Move:
    now, ground = context.checkpoint, context.groundwork()
    stack, (tree, usage) = ground.lab.stack, finished_tree(context)

    def verify() -> GateResult:
        stub = inspect(tree, ground.assembler.origin, stack, ground.checks, words=ground.team.words.text)
        demands = replace(demands_on(context, context.accepted_results()), fresh=True)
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
        evidence=gather_evidence(context, set(gates.passed)),
        proving_checks=[label for label in ground.proving_checks if gates.checks.get(label)],
        install=list(stack.readme_install),
        run=usage,
        test=list(stack.readme_test),
    )
    context.build.save(verification)
    if failure := gates.failure or lack_of_evidence(verification):
        now.setback = Setback(failure.summary, failure.detail)
        return Move("needs_repair", failure.summary)
    deliver(context, tree)
    now.setback = None
    return Move("verified", tr("a fresh copy installs and passes every check"))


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
