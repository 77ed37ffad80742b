"""From the user's words to a confirmed brief."""

from msgspec.structs import replace

from hive.i18n import tr
from hive.orchestrator.checkpoint import Setback
from hive.orchestrator.context import Context
from hive.orchestrator.machine import Move
from hive.roles.architect import draft_brief
from hive.roles.json_replies import InvalidReply
from hive.storage.records import Brief

_CONFIRMATIONS = (
    "y",
    "yes",
    "ok",
    "okay",
    "confirm",
    "confirmed",
    "go",
    "go ahead",
    "是",
    "是的",
    "好",
    "好的",
    "确认",
)


def idle(context: Context) -> Move:
    if brief := context.build.request.brief:
        _confirm(context, replace(brief, confirmed_by="--brief"))
        return Move("ready_brief", tr("the brief was given"))
    return Move("idea", tr("drafting the brief"))


def architecting(context: Context) -> Move:
    now, ground = context.checkpoint, context.groundwork()
    may_ask = len(now.versions[-1].answers) < now.limits.max_dialogue_turns
    try:
        brief = draft_brief(
            ground.team,
            f"d{now.drafts + 1}.architect",
            ground.assembler.origin,
            [name for name, stack in context.stacks.items() if not stack.existing_only or name == now.stack],
            may_ask=may_ask and not now.options.yes,
        )
    except InvalidReply as mistake:
        now.drafts += 1
        now.setback = Setback(tr("The Architect gave no valid brief"), str(mistake))
        return Move("no_brief", now.setback.summary)
    now.drafts += 1
    name = now.brief.name if now.brief and now.version > 1 else brief.name
    now.brief = replace(brief, name=name, version=now.version, questions=brief.questions if may_ask else [])
    now.setback = None
    return Move("drafted", f"{name}: {brief.summary}")


def confirming(context: Context) -> Move:
    now, brief = context.checkpoint, context.checkpoint.brief
    assert brief
    answer, now.answer = now.answer or ("" if now.options.yes else context.ask_user(brief)), ""
    if answer and answer.strip(" .!。！").lower() not in _CONFIRMATIONS:
        now.versions[-1].answers.append((brief.questions, answer))
        return Move("answered", tr("the user answered"))
    unanswered = [
        tr("Left to the builder's judgement: {question}", question=each) for each in brief.questions
    ]
    by = "--yes" if now.options.yes and not answer else "user"
    _confirm(
        context, replace(brief, confirmed_by=by, questions=[], assumptions=[*brief.assumptions, *unanswered])
    )
    return Move("confirmed", tr("confirmed by --yes") if by == "--yes" else tr("confirmed by the user"))


def _confirm(context: Context, brief: Brief) -> None:
    now = context.checkpoint
    now.brief = brief
    is_open = not (now.options.stack or now.versions[-1].start)
    if is_open and (stack := context.stacks.get(brief.stack.lower())) and not stack.existing_only:
        now.stack = brief.stack.lower()
    context.build.save(brief)
