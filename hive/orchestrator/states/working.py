"""The cycle of dispatching, running and judging attempts."""

from hive.i18n import tr
from hive.orchestrator.checkpoint import Setback
from hive.orchestrator.context import Context
from hive.orchestrator.machine import Move
from hive.orchestrator.merging import checked_merge
from hive.orchestrator.scheduling import attempts_left, attempts_of, ready_tasks, start_attempts
from hive.orchestrator.verdicts import is_repeating, judge
from hive.storage.faults import fault_point


def dispatch(context: Context) -> Move:
    now = context.checkpoint
    running = now.with_status("running")
    starting = ready_tasks(context)[: max(now.limits.parallel_workers - len(running), 0)]
    if not (starting or running):
        assert not now.with_status("pending"), "a task waits for one that is in no plan"
        return Move("all_accepted", tr("every task is accepted; trying a fresh copy"))
    for key in starting:
        now.tasks[key].status = "running"
        now.tasks[key].attempt += 1
    return Move("working", tr("starting {tasks}", tasks=", ".join(starting)) if starting else "")


def executing(context: Context) -> Move:
    start_attempts(context)
    context.checkpoint.current = key = context.workers.next_ended()
    return Move("attempt_ended", "", key)


def reviewing(context: Context) -> Move:
    now, key = context.checkpoint, context.checkpoint.current
    progress, attempts = now.tasks[key], attempts_of(context, key)
    review = judge(
        context.build.task(key),
        attempts,
        attempts_left=attempts_left(context, key),
        replans_left=now.replans < now.max_replans,
        sampling=now.small_model,
    )
    if review.verdict == "pass":
        review = checked_merge(context, review)
    context.build.save(review)
    progress.disputes += bool(attempts[-1].rulings)
    progress.status = "pending"
    if review.verdict == "pass":
        progress.order = len(now.accepted) + 1
        progress.status = "accepted"
        fault_point("merge.after")
    elif review.verdict == "fatal":
        now.setback = Setback(f"{key}: {review.reason}", review.feedback, key)
    elif review.basis == "merge":
        progress.inherits = len(now.accepted)
    return Move(review.verdict, review.reason, key)


def retry(context: Context) -> Move:
    now, key = context.checkpoint, context.checkpoint.current
    review = context.build.review(key, now.tasks[key].attempt)
    repeating = review.basis != "merge" and not now.small_model and is_repeating(attempts_of(context, key))
    if review.basis == "dispute" or (attempts_left(context, key) and not repeating):
        return Move("try_again", "", key)
    now.setback = Setback(f"{key}: {review.reason}", review.feedback, key)
    return Move("exhausted", tr("the same failure repeats") if repeating else tr("no attempt is left"), key)
