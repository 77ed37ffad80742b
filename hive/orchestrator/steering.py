"""Taking up the user's advice. Every role has been shown it; what it newly asks for must also be proved."""

from msgspec.structs import replace

from hive.builds.advice import Advice, read_advice
from hive.builds.checkpoint import Checkpoint
from hive.builds.states import State
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.machine import Move
from hive.orchestrator.preparation import prepare
from hive.roles.architect import Amendment, weigh_advice
from hive.roles.replies.objects import InvalidReply
from hive.storage.records import Brief
from hive.text import one_line

_WITH_NO_ATTEMPT_RUNNING = (State.PLANNING, State.VERIFYING, State.DONE)


def take_up_advice(context: BuildContext) -> Move | None:
    """One piece at a time, so that each stored reply has a key that later advice cannot change."""
    checkpoint = context.checkpoint
    if checkpoint.state not in _WITH_NO_ATTEMPT_RUNNING:
        return None
    if not (advice := next(iter(read_advice(context.build, checkpoint.advised)), None)):
        return None
    amendment = _amendment(context, advice)
    checkpoint = checkpoint.changed(
        advised=advice.number, plan_drafts=checkpoint.plan_drafts + bool(checkpoint.open_proposal)
    )
    if not (amendment.added or amendment.withdrawn):
        return Move("", "", checkpoint=checkpoint)
    shown = one_line(advice.text, 80)
    if _is_too_late(checkpoint, amendment):
        context.journal.note(
            english("this advice becomes the next version: {advice}", advice=shown), f"advice{advice.number}"
        )
        request = f"{checkpoint.next_request}\n\n{advice.text}".strip()
        return Move("", "", checkpoint=checkpoint.changed(next_request=request))
    assert checkpoint.brief
    context.build.save(brief := _amended(checkpoint.brief, amendment))
    context.journal.note(
        english("this advice changes the requirements: {advice}", advice=shown), f"advice{advice.number}"
    )
    if amendment.withdrawn:  # their numbers have changed
        for key in checkpoint.with_status("pending", "running"):
            checkpoint = checkpoint.with_task(key, status="dropped")
    return Move("", "", checkpoint=checkpoint.changed(brief=brief, must_plan=True))


def _amendment(context: BuildContext, advice: Advice) -> Amendment:
    checkpoint, setup = context.checkpoint, prepare(context)
    if checkpoint.only_judges:
        return Amendment({}, set())
    if checkpoint.is_small("architect"):
        warning = english("A small model cannot tell if advice asks for more. If it does, use `hive change`.")
        context.journal.note(warning, f"advice{advice.number}")
        return Amendment({}, set())
    accepted, place = map(context.build.task, checkpoint.accepted), setup.workplace(setup.assembler.origin)
    try:
        return weigh_advice(setup.runner, f"advice{advice.number}.architect", place, advice.text, [*accepted])
    except InvalidReply:
        # Better a requirement too many than one that is silently dropped.
        return Amendment({one_line(advice.text, 500): False}, set())


def _is_too_late(checkpoint: Checkpoint, amendment: Amendment) -> bool:
    """New work needs the second look too, and only a new version can retire the tests of accepted work."""
    assert checkpoint.brief
    is_emptied = not amendment.added and len(amendment.withdrawn) == len(checkpoint.brief.requirements)
    is_settled = checkpoint.state is State.DONE or checkpoint.looks or checkpoint.versions[-1].merge
    return bool(is_settled or is_emptied or (amendment.withdrawn and checkpoint.accepted))


def _amended(brief: Brief, amendment: Amendment) -> Brief:
    staying = [
        number for number in range(1, len(brief.requirements) + 1) if number not in amendment.withdrawn
    ]
    new = dict(enumerate(amendment.added.values(), len(staying) + 1))

    def renumbered(numbers: list[int]) -> list[int]:
        return [staying.index(number) + 1 for number in numbers if number in staying]

    return replace(
        brief,
        requirements=[*(brief.requirements[number - 1] for number in staying), *amendment.added],
        kept=renumbered(brief.kept),
        inspected=[*renumbered(brief.inspected), *(number for number in new if new[number])],
        added=[*renumbered(brief.added), *new],
        # The examples may show what has been withdrawn.
        examples=[] if amendment.withdrawn else brief.examples,
    )
