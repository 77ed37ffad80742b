"""Making a plan, and making another when one does not hold."""

from hive.i18n import english, tr
from hive.orchestrator.checkpoint import Setback, TaskProgress
from hive.orchestrator.context import Context
from hive.orchestrator.evidence import gather_evidence
from hive.orchestrator.machine import Move
from hive.orchestrator.scheduling import attempts_of, start_attempts
from hive.roles.json_replies import InvalidReply
from hive.roles.plan_rules import Ground
from hive.roles.planner import make_plan


def planning(context: Context) -> Move:
    now, build, setback = context.checkpoint, context.build, context.checkpoint.setback
    ground = _ground(context)
    failure = (setback.summary, setback.detail) if setback else None
    try:
        plan = make_plan(context.groundwork().team, f"p{ground.plan}.planner", ground, failure, now.launch)
    except InvalidReply as mistake:
        now.plan = ground.plan
        detail = f"{mistake}\n\n{setback.summary}\n{setback.detail}" if setback else str(mistake)
        now.setback = Setback(
            english("The Planner gave no valid plan"), detail, setback.task if setback else ""
        )
        return Move("no_plan", now.setback.summary)
    now.plan, now.launch = ground.plan, plan.launch
    planned, accepted = {task.key for task in plan.tasks}, len(now.accepted)
    for key in now.with_status("pending", "running"):
        if key not in planned:
            now.tasks[key].status = "dropped"
    for task in plan.tasks:
        if task.key not in now.tasks:
            build.save(task)
            now.tasks[task.key] = TaskProgress(inherits=accepted)
    titles = ", ".join(task.id for task in plan.tasks[:12]) + ("…" if len(plan.tasks) > 12 else "")
    return Move("planned", tr("plan {plan}: {titles}", plan=now.plan, titles=titles))


def replan(context: Context) -> Move:
    """Running attempts end first. Their results stay on disk, for a plan that keeps their tasks."""
    now = context.checkpoint
    start_attempts(context)
    for _ in now.with_status("running"):
        context.workers.next_ended()
    assert now.setback
    if now.replans < now.max_replans:
        now.replans += 1
        return Move(
            "plan_again",
            tr("planning again ({count} of {most})", count=now.replans, most=now.max_replans),
        )
    return Move("give_up", now.setback.summary)


def failed(context: Context) -> Move:
    """Only `hive resume` leads out of FAILED."""
    now = context.checkpoint
    if not now.has_confirmed_brief:
        return Move("resume_brief", tr("resumed: drafting the brief again"))
    now.replans = -1  # REPLAN counts the plan that this resume buys
    return Move("resume_plan", tr("resumed with a new allowance"))


def leave_best_work(context: Context) -> None:
    """The accepted work, and on top of it the failed task's most successful attempt."""
    now, results = context.checkpoint, context.accepted_results()
    if now.setback and now.setback.task in now.tasks and (attempts := attempts_of(context, now.setback.task)):
        scores = [
            (sum(each.gates.checks.values()), len(each.gates.passed), bool(each.changes)) for each in attempts
        ]
        results.append(max(zip(scores, range(len(attempts)), attempts, strict=True))[2])
    if any(result.changes for result in results):
        context.groundwork().assembler.assemble(results).checkout(context.build.best_work)


def _ground(context: Context) -> Ground:
    now, build, work = context.checkpoint, context.build, context.groundwork()
    accepted = [build.task(key) for key in now.accepted]
    is_refactor = work.assembler.brief.kind == "refactor" and bool(work.baseline.guards)
    needs_tests = not (work.proving_checks or is_refactor)
    uncovered = {entry.requirement for entry in gather_evidence(context) if entry.status == "unverified"}
    if not needs_tests:
        uncovered -= {number for task in accepted for number in task.requirements}
    unaccepted = [build.task(key) for key in now.with_status("pending", "running")]
    at_fault = now.setback.task if now.setback else ""
    return Ground(
        plan=now.plan + 1,
        version=now.version,
        tree=work.assembler.assemble(context.accepted_results()) if accepted else work.assembler.origin,
        uncovered=frozenset(uncovered),
        needs_tests=needs_tests,
        accepted=accepted,
        unfinished=[task for task in unaccepted if task.key != at_fault],
        reserved=[work.checks.path],
        owed=frozenset(number for task in unaccepted for number in task.requirements),
    )
