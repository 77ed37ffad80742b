"""The roles' models. Every reply is on disk before anyone acts on it."""

import time
from collections.abc import Callable
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hive import limits
from hive.i18n import english, tr
from hive.models.activity import watching
from hive.models.errors import BlankReply, Refused
from hive.models.types import Capabilities, Message, Model, Reply, Request
from hive.progress import Progress, publish
from hive.storage.journal import Journal
from hive.storage.records import PlannedTask
from hive.text import one_line

_STRONGER = ":stronger"
_OPTIONAL_ROLES = ("setup", "verifier")  # a build can do without their step


def seat_of(role: str, *, is_retry: bool) -> str:
    """The name under which a role's model is asked for. After a failure, that is its stronger one if it has one."""
    return role + _STRONGER * is_retry


def role_in(seat: str) -> str:
    return seat.removesuffix(_STRONGER)


class ModelCall(Struct):
    role: str
    sent: tuple[Message, ...]  # only what is new since the model last spoke
    tools: list[str]
    reply: Reply
    model: str = ""  # as it was asked for; a reply may name a dated version
    advised: int = 0  # the pieces of the user's advice that the request held


class RoleModels:
    """Each method takes a role's name, or its seat."""

    def __init__(self, journal: Journal, model_of: Callable[[str], Model]) -> None:
        self._journal, self._model_of = journal, model_of

    def name(self, role: str) -> str:
        return self._model_of(role).name

    def capabilities(self, role: str) -> Capabilities:
        return self._model_of(role).capabilities()

    def price(self, role: str, input_tokens: int, output_tokens: int) -> float | None:
        return self._model_of(role).price(input_tokens, output_tokens)

    async def buy(
        self, role: str, key: str, task: PlannedTask | None, request: Request, advised: int = 0
    ) -> Reply:
        """One call asks and records, so that on a cluster a worker's death cannot come between the two."""
        journal, model, task_key = self._journal, self._model_of(role), task.key if task else ""
        role = role_in(role)
        messages = tuple(
            replace(each, content=_encodable(journal.redact(each.content))) for each in request.messages
        )
        publish(Progress("activity", role, task_key))
        started = time.monotonic()
        try:
            with watching(partial(_show_activity, role, task_key)):
                reply = await model.generate(
                    replace(request, messages=messages, headers=headers_of(role, task))
                )
        except BlankReply:
            if role != "reviewer":  # whose silence is an answer: no valid review
                raise
            reply = Reply(Message("assistant"), model=model.name)
        reply = self._cleaned(reply)
        spoken = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=-1)
        sent = tuple(replace(message, images=()) for message in messages[spoken + 1 :])
        call = ModelCall(role, sent, [tool.name for tool in request.tools], reply, model.name, advised)
        summary = english("{role} answered ({tokens:,} tokens)", role=role, tokens=reply.usage.total_tokens)
        # A refusal is stored under no key, so that a resume asks again.
        stops = reply.stop == "refusal" and role not in _OPTIONAL_ROLES
        seconds = time.monotonic() - started
        journal.record("model", summary, call, key="" if stops else key, task=task_key, seconds=seconds)
        if stops:
            message = english(
                "{model} refused the request of the {role}. Go on with `hive resume --model NAME`, "
                "or reword the request.",
                model=model.name,
                role=role,
            )
            said = one_line(reply.message.content, 300)
            raise Refused(message + (f" ({said})" if said else ""))
        return reply

    def _cleaned(self, reply: Reply) -> Reply:
        """The reply exactly as a resume will read it back."""
        message = reply.message
        if (
            len(message.content) + sum(len(call.arguments) for call in message.tool_calls)
            > limits.REPLY_CHARACTERS
        ):
            return replace(reply, message=Message("assistant", message.content[:1000]), stop="length")
        calls = tuple(replace(call, arguments=_encodable(call.arguments)) for call in message.tool_calls)
        reply = replace(
            reply, message=replace(message, content=_encodable(message.content), tool_calls=calls)
        )
        return msgspec.json.decode(self._journal.redact(msgspec.json.encode(reply).decode()), type=Reply)


def headers_of(role: str, task: PlannedTask | None) -> dict[str, str]:
    return {"X-Hive-Role": role} | ({"X-Hive-Task": task.id} if task else {})


def _show_activity(role: str, task: str, thinking: bool, tokens: int) -> None:
    doing = tr("{role} is thinking", role=role) if thinking else tr("{role} is writing", role=role)
    count = tr("about {count:,} tokens", count=tokens)
    publish(Progress("output", f"{doing} ({count})" if tokens else doing, task))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
