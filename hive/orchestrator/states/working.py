"""The cycle of dispatching, running and judging attempts."""

from hive.builds.checkpoint import Checkpoint, Setback
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.machine import Move
from hive.orchestrator.merging import checked_merge
from hive.orchestrator.scheduling import ready_tasks, start_attempts
from hive.orchestrator.verdicts import allowance_of, judge, why_no_retry
from hive.storage.faults import fault_point
from hive.storage.records import Review


def dispatch(context: BuildContext) -> Move:
    checkpoint = context.checkpoint
    running = checkpoint.with_status("running")
    starting = ready_tasks(context)[: max(checkpoint.limits.parallel_workers - len(running), 0)]
    if not (starting or running):
        assert not checkpoint.with_status("pending"), "a task waits for one that is in no plan"
        return Move("all_accepted", english("every task is accepted; trying a fresh copy"))
    for key in starting:
        checkpoint = checkpoint.with_task(key, status="running", attempt=checkpoint.tasks[key].attempt + 1)
    return Move(
        "working",
        english("starting {tasks}", tasks=", ".join(starting)) if starting else "",
        checkpoint=checkpoint,
    )


def executing(context: BuildContext) -> Move:
    start_attempts(context)
    key = context.workers.next_ended()
    return Move("attempt_ended", "", key, context.checkpoint.changed(current=key))


def reviewing(context: BuildContext) -> Move:
    checkpoint, key = context.checkpoint, context.checkpoint.current
    task, attempts = context.build.task(key), context.build.attempts(key, checkpoint.tasks[key].attempt)
    review = judge(task, attempts, allowance_of(checkpoint, task, attempts[:-1]))
    if review.verdict == "pass":
        review = checked_merge(context, review)
    context.build.save(review)
    disputes = checkpoint.tasks[key].disputes + bool(attempts[-1].rulings)
    checkpoint = checkpoint.with_task(key, status="pending", disputes=disputes)
    if review.verdict == "pass":
        checkpoint = checkpoint.with_task(key, status="accepted", order=len(checkpoint.accepted) + 1)
        fault_point("merge.after")
    elif review.verdict == "fatal":
        checkpoint = _set_back(checkpoint, review)
    elif review.basis == "merge":
        checkpoint = checkpoint.with_task(key, inherits=len(checkpoint.accepted))
    return Move(review.verdict, review.reason, key, checkpoint)


def retry(context: BuildContext) -> Move:
    build, checkpoint, key = context.build, context.checkpoint, context.checkpoint.current
    attempts = build.attempts(key, checkpoint.tasks[key].attempt)
    review = build.review(key, len(attempts))
    if reason := why_no_retry(
        review.basis, attempts, allowance_of(checkpoint, build.task(key), attempts[:-1])
    ):
        return Move("exhausted", reason, key, _set_back(checkpoint, review))
    return Move("try_again", "", key)


def _set_back(checkpoint: Checkpoint, review: Review) -> Checkpoint:
    return checkpoint.changed(
        setback=Setback(f"{review.task}: " + review.reason, review.feedback, review.task)
    )
