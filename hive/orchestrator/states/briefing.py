"""From the user's words to a confirmed brief."""

import re

from msgspec.structs import replace

from hive.builds.checkpoint import Checkpoint, Setback
from hive.i18n import english
from hive.orchestrator.context import BuildContext
from hive.orchestrator.machine import Move
from hive.orchestrator.moved_base import merged_brief
from hive.orchestrator.preparation import prepare
from hive.roles.architect import draft_brief
from hive.roles.replies.objects import GaveUp, InvalidReply
from hive.storage.records import Brief

_CONFIRMATIONS = re.compile(r"y|yes|ok|okay|confirm|confirmed|go|go ahead|是的?|好的?|确认")


def is_confirmation(answer: str) -> bool:
    return bool(_CONFIRMATIONS.fullmatch(answer.strip(" .!。！").lower()))


def idle(context: BuildContext) -> Move:
    if brief := context.build.request.brief:
        return Move(
            "ready_brief",
            english("the brief was given"),
            checkpoint=_confirmed(context, replace(brief, confirmed_by="--brief")),
        )
    return Move("idea", english("drafting the brief"))


def architecting(context: BuildContext) -> Move:
    if context.checkpoint.versions[-1].merge:
        brief = merged_brief(context.build, context.checkpoint)
        return Move("drafted", brief.summary, checkpoint=context.checkpoint.changed(brief=brief))
    setup, checkpoint = prepare(context), context.checkpoint.changed(drafts=context.checkpoint.drafts + 1)
    may_ask = len(checkpoint.versions[-1].answers) < checkpoint.limits.max_dialogue_turns
    stacks = [
        name for name, stack in context.stacks.items() if not stack.existing_only or name == checkpoint.stack
    ]
    key, origin = f"d{checkpoint.drafts}.architect", setup.assembler.origin
    try:
        brief = draft_brief(
            setup.runner,
            key,
            setup.workplace(origin),
            stacks,
            may_ask=may_ask and not _is_unattended(context),
        )
    except InvalidReply as mistake:
        setback = Setback(english("The Architect gave no valid brief"), str(mistake))
        if isinstance(mistake, GaveUp):
            setback = Setback(english("The Architect gave up: {reason}", reason=mistake))
        return Move("no_brief", setback.summary, checkpoint=checkpoint.changed(setback=setback))
    name = checkpoint.brief.name if checkpoint.brief and checkpoint.version > 1 else brief.name
    brief = replace(
        brief, name=name, version=checkpoint.version, questions=brief.questions if may_ask else []
    )
    if checkpoint.only_judges:  # its old tests are judged as the change has left them
        brief.changing, brief.kind = [], "chore" if brief.kind == "tests" else brief.kind
    return Move(
        "drafted", f"{name}: {brief.summary}", checkpoint=checkpoint.changed(brief=brief, setback=None)
    )


def confirming(context: BuildContext) -> Move:
    checkpoint, brief = context.checkpoint, context.checkpoint.brief
    assert brief
    # Whoever set a label has asked for the work, and is troubled only with questions.
    is_unattended = _is_unattended(context) or bool(
        checkpoint.forge and checkpoint.forge.label and not brief.questions
    )
    answer = checkpoint.answer or ("" if is_unattended else context.ask_user(brief))
    if answer and not is_confirmation(answer):
        answers = [*checkpoint.versions[-1].answers, (brief.questions, answer)]
        return Move(
            "answered",
            english("the user answered"),
            checkpoint=checkpoint.with_latest(answers=answers).changed(answer=""),
        )
    unanswered = [
        english("Left to the builder's judgement: {question}", question=each) for each in brief.questions
    ]
    by = "--yes" if is_unattended and not answer else "user"
    brief = replace(brief, confirmed_by=by, questions=[], assumptions=[*brief.assumptions, *unanswered])
    reason = english("confirmed by --yes") if by == "--yes" else english("confirmed by the user")
    return Move("confirmed", reason, checkpoint=_confirmed(context, brief))


def _confirmed(context: BuildContext, brief: Brief) -> Checkpoint:
    checkpoint, stack = context.checkpoint, context.stacks.get(brief.stack.lower())
    is_open = not (checkpoint.options.stack or checkpoint.versions[-1].start)
    name = brief.stack.lower() if is_open and stack and not stack.existing_only else checkpoint.stack
    context.build.save(brief)
    return checkpoint.changed(brief=brief, stack=name, answer="")


def _is_unattended(context: BuildContext) -> bool:
    checkpoint = context.checkpoint
    return checkpoint.options.yes or checkpoint.only_judges or bool(checkpoint.versions[-1].merge)
