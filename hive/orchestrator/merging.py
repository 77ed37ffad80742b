"""Whether a passed attempt can join the work that was accepted while it ran."""

from msgspec.structs import replace

from hive.gates.trial import try_out
from hive.i18n import english, tr
from hive.orchestrator.attempt import describe
from hive.orchestrator.context import Context
from hive.orchestrator.scheduling import demands_on, inherited
from hive.storage.faults import fault_point
from hive.storage.records import GateResult, Review


def checked_merge(context: Context, review: Review) -> Review:
    """The review, or what becomes of it if the merge does not hold."""
    build, now, key = context.build, context.checkpoint, review.task
    result, seen = build.result(key, review.accepted), set(inherited(context, key))
    accepted = context.accepted_results()
    unseen = [other for other in accepted if other.task not in seen]
    fault_point("merge.before")
    for other in unseen:
        if clashes := [
            path for path, entry in result.changes.items() if other.changes.get(path, entry) != entry
        ]:
            reason = english("{path} was also written by {task}", path=clashes[0], task=other.task)
            feedback = f"Another task wrote {', '.join(clashes)} meanwhile. Build on the file as it is now."
            return replace(
                review, verdict="minor", basis="merge", reason=reason, feedback=feedback, accepted=0
            )

    to_come = [build.task(other) for other in now.with_status("pending", "running") if other != key]
    demands = demands_on(context, [*accepted, result], to_come)
    owes_checks = demands.all_checks and not all(result.gates.checks.values())
    # Work that only adds its own planned files is left for VERIFYING to try together with the rest.
    if not unseen or not (
        owes_checks or any(each.alters_shared or each.packages for each in (result, *unseen))
    ):
        return review
    ground = context.groundwork()
    tree = ground.assembler.with_commands(ground.assembler.assemble([*accepted, result]))
    gates = context.audit.once(
        f"{key}.a{review.attempt}.merge",
        GateResult,
        lambda: try_out(ground.lab, tree, demands),
        lambda gates: tr("merged: {outcome}", outcome=describe(gates)),
        key,
    )
    if not (failure := gates.failure):
        return review
    feedback = f"{failure.summary}\n{failure.detail}".strip()
    broke_a_check = any(not gates.checks.get(label, True) for label in demands.kept_checks)
    if failure.gate in ("user", "launch") and not broke_a_check:
        # As the last task, it now has to make the whole work. It gets everyone's files to do so.
        return replace(
            review, verdict="minor", basis="merge", reason=failure.summary, feedback=feedback, accepted=0
        )
    reason = english("the merge breaks accepted work: {summary}", summary=failure.summary)
    return replace(review, verdict="fatal", basis="merge", reason=reason, feedback=feedback, accepted=0)
