"""Making a plan, and making another when one does not hold."""

import dataclasses

from msgspec.structs import replace

from hive.builds.checkpoint import Checkpoint, Setback
from hive.gates.dynamic.diagnosis import Diagnosis, diagnose, is_about_red
from hive.i18n import english
from hive.orchestrator.approval import hear_answer, propose
from hive.orchestrator.context import BuildContext
from hive.orchestrator.evidence import gather_evidence
from hive.orchestrator.explorations import exploration_for, keep_exploration
from hive.orchestrator.judgement import record_refusal
from hive.orchestrator.machine import Move
from hive.orchestrator.preparation import prepare
from hive.orchestrator.scheduling import start_attempts
from hive.orchestrator.verdicts import most_replans
from hive.roles.exploration import Exploration
from hive.roles.plan_basis import PlanBasis
from hive.roles.plan_rules import Plan
from hive.roles.planner import make_plan
from hive.roles.replies.objects import GaveUp, InvalidReply
from hive.storage.records import PlannedTask


def planning(context: BuildContext) -> Move:
    if proposal := context.checkpoint.open_proposal:
        return hear_answer(context, proposal)
    basis, setback = _basis(context), context.checkpoint.setback
    checkpoint = context.checkpoint.changed(plan=basis.plan, proposal=None)
    failure = (setback.summary, setback.detail) if setback else None
    try:
        plan, explored = _plan(context, basis, failure)
    except InvalidReply as mistake:
        detail = f"{mistake}\n\n{setback.summary}\n{setback.detail}" if setback else str(mistake)
        summary = english("The Planner gave no valid plan")
        if isinstance(mistake, GaveUp):
            summary = english("The Planner gave up: {reason}", reason=mistake)
        setback = Setback(summary, detail, setback.task if setback else "")
        _leave_best_work(context)
        return Move("no_plan", setback.summary, checkpoint=checkpoint.changed(setback=setback))
    if proposing := propose(context, plan, basis.key):
        return proposing
    if explored:
        keep_exploration(context, basis.plan, explored)
    for key in set(checkpoint.with_status("pending", "running")) - {task.key for task in plan.tasks}:
        checkpoint = checkpoint.with_task(key, status="dropped")
    for task in (task for task in plan.tasks if task.key not in context.checkpoint.tasks):
        context.build.save(task)
        checkpoint = checkpoint.with_task(task.key, inherits=len(basis.accepted))
    titles = ", ".join(task.id for task in plan.tasks[:12]) + ("…" if len(plan.tasks) > 12 else "")
    reason = english("plan {plan}: {titles}", plan=basis.plan, titles=titles) if titles else ""
    return Move("planned", reason, checkpoint=checkpoint.changed(launch=plan.launch, must_plan=False))


def _plan(
    context: BuildContext, basis: PlanBasis, setback: tuple[str, str] | None
) -> tuple[Plan, Exploration | None]:
    """The repair of the second look's findings is in every plan until it is accepted, and at first it is the plan."""
    checkpoint, setup, repair = context.checkpoint, prepare(context), context.checkpoint.repair
    plan, explored = Plan([], checkpoint.launch), None
    only_merges = checkpoint.versions[-1].merge and not setback
    if not (_is_repair_next(checkpoint) or only_merges):
        earlier = exploration_for(context, basis.plan - 1)
        # A copy of the runner has to work out the shared beginning again.
        runner = dataclasses.replace(setup.runner, exploration=earlier) if earlier else setup.runner
        plan, explored = make_plan(runner, setup.workplace(basis.tree), basis, setback, checkpoint.launch)
    if repair and not any(key.startswith(f"{repair.id}.") for key in checkpoint.accepted):
        after = [task.key for task in plan.tasks]
        plan.tasks.append(replace(repair, key=f"{repair.id}.{basis.plan}", plan=basis.plan, depends_on=after))
    return plan, explored


def _is_repair_next(checkpoint: Checkpoint) -> bool:
    return bool(
        checkpoint.repair and not any(key.startswith(f"{checkpoint.repair.id}.") for key in checkpoint.tasks)
    )


def replan(context: BuildContext) -> Move:
    """Running attempts end first. Their results stay on disk, for a plan that keeps their tasks."""
    checkpoint = context.checkpoint
    start_attempts(context)
    for _ in checkpoint.with_status("running"):
        context.workers.next_ended()
    assert checkpoint.setback
    if _is_repair_next(checkpoint):  # under the second look's own bound
        return Move("plan_again", english("planning the repair"))
    if checkpoint.must_plan and not checkpoint.with_status("pending", "running"):  # which is no failure
        return Move("plan_again", english("planning what the advice asks for"))
    if (count := checkpoint.replans + 1) <= (most := most_replans(checkpoint)):
        reason = english("planning again ({count} of {most})", count=count, most=most)
        return Move("plan_again", reason, checkpoint=checkpoint.changed(replans=count))
    _leave_best_work(context)
    return Move("give_up", checkpoint.setback.summary)


def failed(context: BuildContext) -> Move:
    """Only `hive resume` leads out of FAILED."""
    checkpoint = context.checkpoint
    if not checkpoint.has_confirmed_brief:
        return Move("resume_brief", english("resumed: drafting the brief again"))
    # REPLAN counts the plan that this resume buys.
    return Move(
        "resume_plan", english("resumed with a new allowance"), checkpoint=checkpoint.changed(replans=-1)
    )


def _leave_best_work(context: BuildContext) -> None:
    """The accepted work, and on top of it the failed task's most successful attempt."""
    checkpoint, results = context.checkpoint, context.accepted_results()
    if checkpoint.setback and (key := checkpoint.setback.task) in checkpoint.tasks:
        attempts = context.build.attempts(key, checkpoint.tasks[key].attempt)
        results += sorted(
            attempts,
            key=lambda each: (sum(each.gates.checks.values()), len(each.gates.passed), bool(each.changes)),
        )[-1:]
    if checkpoint.only_judges:
        record_refusal(context)
    elif context.delivers and any(result.changes for result in results):
        prepare(context).assembler.assemble(results).checkout(context.build.best_work)


def _basis(context: BuildContext) -> PlanBasis:
    checkpoint, build, setup = context.checkpoint, context.build, prepare(context)
    accepted = [build.task(key) for key in checkpoint.accepted]
    needs_tests = not setup.proving_checks
    statuses = {each.requirement: each.status for each in gather_evidence(context)}
    uncovered = {number for number, status in statuses.items() if status in ("unverified", "unmet")}
    if not needs_tests:
        uncovered -= {
            number for task in accepted for number in task.requirements if statuses[number] != "unmet"
        }
    unaccepted = [build.task(key) for key in checkpoint.with_status("pending", "running")]
    at_fault = checkpoint.setback.task if checkpoint.setback else ""
    return PlanBasis(
        plan=checkpoint.plan + 1,
        version=checkpoint.version,
        tree=setup.assembler.assemble(context.accepted_results())
        if accepted
        else setup.assembler.merged or setup.assembler.origin,
        uncovered=frozenset(uncovered),
        needs_tests=needs_tests,
        accepted=accepted,
        unfinished=[task for task in unaccepted if task.key != at_fault and not task.given],
        hindered=next(
            (task for task in unaccepted if task.key == at_fault and _is_hindered(context, task)), None
        ),
        reserved=[setup.checks.path],
        owed=frozenset(number for task in unaccepted for number in task.requirements),
        is_guarded=bool(setup.baseline.guards),
        joins_tests=checkpoint.versions[-1].rules > 1 and not checkpoint.only_judges,
        diagnosis=_diagnosis(context),
        draft=checkpoint.plan_drafts,
        amended=[(task.title, task.files) for task in checkpoint.proposal.tasks]
        if checkpoint.proposal
        else [],
        head=build.store.tree(checkpoint.versions[-1].head) if checkpoint.only_judges else None,
    )


def _is_hindered(context: BuildContext, task: PlannedTask) -> bool:
    failure = context.build.result(task.key, context.checkpoint.tasks[task.key].attempt).gates.failure
    return bool(
        failure
        and failure.gate in ("regression", "scope", "tests")
        and not (failure.disputable or task.given)
    )


def _diagnosis(context: BuildContext) -> Diagnosis:
    setup = prepare(context)
    origin, (tests, checks) = setup.assembler.origin, is_about_red(setup.runner.context.words.text)
    if not (origin.entries and (tests or checks)) or setup.assembler.brief.kind in ("docs", "tests"):
        return Diagnosis()

    def describe(red: Diagnosis) -> str:
        return english(
            "red at the start: {tests} tests, {checks} checks",
            tests=len(red.failing),
            checks=len(red.findings),
        )

    key = f"v{context.checkpoint.version}.diagnosis.{tests:d}{checks:d}"
    return context.journal.once(
        key, Diagnosis, lambda: diagnose(setup.environments, origin, tests=tests, checks=checks), describe
    )
