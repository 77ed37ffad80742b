"""Whether a passed attempt can join the work that was accepted while it ran."""

from hive.gates.candidate import Candidate
from hive.gates.order import describe, run_checks
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.preparation import prepare
from hive.orchestrator.scheduling import inherited, required_of
from hive.orchestrator.verdicts import after_clash, after_merge
from hive.storage.faults import fault_point
from hive.storage.records import GateResult, Review


def checked_merge(context: BuildContext, review: Review) -> Review:
    """The review, or what becomes of it if the merge does not hold."""
    build, checkpoint, key = context.build, context.checkpoint, review.task
    result, seen = build.result(key, review.accepted), set(inherited(context, key))
    accepted = context.accepted_results()
    unseen = [other for other in accepted if other.task not in seen]
    fault_point("merge.before")
    for other in unseen:
        if clashes := [
            path for path, entry in result.all_changes.items() if other.all_changes.get(path, entry) != entry
        ]:
            return after_clash(review, clashes, other.task)

    to_come = [build.task(other) for other in checkpoint.with_status("pending", "running") if other != key]
    required = required_of(context, [*accepted, result], to_come)
    owes_checks = required.all_checks and not all(result.gates.checks.values())
    # Work that only adds its own planned files is left for VERIFYING to try together with the rest.
    if not unseen or not (
        owes_checks or any(each.alters_shared or each.packages for each in (result, *unseen))
    ):
        return review
    setup = prepare(context)
    tree = setup.assembler.with_commands(setup.assembler.assemble([*accepted, result]))
    gates = context.journal.once(
        f"{key}.a{review.attempt}.merge",
        GateResult,
        lambda: run_checks(
            Candidate(setup.environments, tree, setup.assembler.origin, required, before=tree)
        ),
        lambda gates: english("merged: {outcome}", outcome=describe(gates)),
        key,
    )
    return after_merge(review, gates, required.kept_checks)
