"""Letting the user see a plan before its work is bought."""

from hive.builds.advice import add_advice
from hive.builds.budget import usage_of
from hive.builds.checkpoint import Proposal, ProposedTask
from hive.gates.static.loosening import is_ci
from hive.gates.static.protected import is_test_material
from hive.gates.static.scope import is_configuration
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.machine import Move
from hive.orchestrator.preparation import prepare
from hive.orchestrator.states.briefing import is_confirmation
from hive.roles.plan_rules import Plan

_REPLY_TOKENS = 1_000
_WITH_RETRIES = 4


def propose(context: BuildContext, plan: Plan, key: str) -> Move | None:
    """None if the plan needs no approval. A later one needs it only for protected files that are new to it."""
    checkpoint, setup = context.checkpoint, prepare(context)
    options, approved, brief = checkpoint.options, checkpoint.versions[-1].approved, setup.assembler.brief
    origin, recipe = setup.assembler.origin, setup.environments.recipe
    files = dict.fromkeys(path for task in plan.tasks for path in task.files if path in origin)
    protected = [
        path
        for path in files
        if is_test_material(recipe, path) or is_configuration(recipe, path) or is_ci(path)
    ]
    protected += brief.changing
    if approved is None:
        by_default = context.is_attended and len(plan.tasks) > 1 and not checkpoint.tasks
        is_wanted = options.approve_plan or (not options.yes and (by_default or checkpoint.proposal))
    else:
        is_wanted = (options.approve_plan or not options.yes) and not set(protected) <= set(approved)
    if not (is_wanted and plan.tasks):
        return None
    ids = {task.key: task.id for task in plan.tasks}
    tasks = [
        ProposedTask(
            task.id,
            task.title,
            task.files,
            task.tests,
            [ids.get(other, other) for other in task.depends_on],
            [*task.packages, *task.dev_packages],
        )
        for task in plan.tasks
    ]
    proposal = Proposal(
        tasks, brief.requirements, protected, *_estimate(context, plan, key), checkpoint.plan_drafts
    )
    return Move("", english("the plan waits for approval"), checkpoint=checkpoint.changed(proposal=proposal))


def hear_answer(context: BuildContext, proposal: Proposal) -> Move:
    """An amendment is advice, and taking that up has the plan made again."""
    checkpoint, options = context.checkpoint, context.checkpoint.options
    is_waived = options.yes and not options.approve_plan
    answer = checkpoint.answer or ("" if is_waived else context.ask_user(proposal))
    if answer and not is_confirmation(answer):
        add_advice(context.build, answer)
        return Move("", "")
    approved = list(dict.fromkeys([*(checkpoint.versions[-1].approved or ()), *proposal.protected]))
    checkpoint = checkpoint.with_latest(approved=approved).changed(proposal=None, answer="")
    return Move("", english("the plan is approved"), checkpoint=checkpoint)


def _estimate(
    context: BuildContext, plan: Plan, key: str
) -> tuple[tuple[int, int], tuple[float, float] | None]:
    """Each conversation to come is taken to read as much as the Planner's did."""
    calls = [event for event in context.journal.audit.events("model") if event.key.startswith(f"{key}.")]
    read = sum(usage_of(event).input_tokens for event in calls)
    roles = [role for task in plan.tasks for role in (*["tester"] * bool(task.tests), task.role, "reviewer")]
    roles += [] if context.checkpoint.options.quick else ["verifier"]
    prices = [context.services.models.price(role, read, _REPLY_TOKENS) for role in roles]
    tokens, usd = len(roles) * (read + _REPLY_TOKENS), sum(price or 0 for price in prices)
    return (tokens, _WITH_RETRIES * tokens), None if None in prices else (usd, _WITH_RETRIES * usd)
