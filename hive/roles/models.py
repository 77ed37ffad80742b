"""The roles' models. Every reply is on disk before anyone acts on it."""

import time
from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hive import limits
from hive.i18n import english
from hive.models.errors import BlankReply
from hive.models.types import Capabilities, Message, Model, Reply, Request
from hive.progress import Progress, publish
from hive.storage.journal import Journal
from hive.storage.records import PlannedTask


class ModelCall(Struct):
    role: str
    sent: tuple[Message, ...]  # only what is new since the model last spoke
    tools: list[str]
    reply: Reply


class RoleModels:
    def __init__(self, journal: Journal, model_of: Callable[[str], Model]) -> None:
        self._journal, self._model_of = journal, model_of

    def name(self, role: str) -> str:
        return self._model_of(role).name

    def capabilities(self, role: str) -> Capabilities:
        return self._model_of(role).capabilities()

    async def buy(self, role: str, key: str, task: PlannedTask | None, request: Request) -> Reply:
        """One call asks and records, so that on a cluster a worker's death cannot come between the two."""
        journal, model, task_key = self._journal, self._model_of(role), task.key if task else ""
        messages = tuple(replace(each, content=journal.redact(each.content)) for each in request.messages)
        publish(Progress("activity", role, task_key))
        started = time.monotonic()
        try:
            reply = await model.generate(replace(request, messages=messages, headers=headers_of(role, task)))
        except BlankReply:
            if role != "reviewer":  # whose silence is an answer: no valid review
                raise
            reply = Reply(Message("assistant"), model=model.name)
        reply = self._cleaned(reply)
        spoken = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=-1)
        call = ModelCall(role, messages[spoken + 1 :], [tool.name for tool in request.tools], reply)
        summary = english("{role} answered ({tokens:,} tokens)", role=role, tokens=reply.usage.total_tokens)
        journal.record("model", summary, call, key=key, task=task_key, seconds=time.monotonic() - started)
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


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
