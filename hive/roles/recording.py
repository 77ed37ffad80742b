"""A model whose every reply is on disk before anyone acts on it, and is never bought twice."""

import time
from collections.abc import Callable, Collection

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hive import limits
from hive.i18n import tr
from hive.models.errors import BlankReply
from hive.models.types import Capabilities, Message, Model, OnText, Reply, Request
from hive.storage.audit import Audit


class ModelCall(Struct):
    role: str
    sent: tuple[Message, ...]  # only what is new since the model last spoke
    tools: list[str]
    reply: Reply


class RecordedModel(Model):
    """One conversation. Its calls are keyed by their place in it, not by their content."""

    def __init__(
        self,
        model: Model,
        audit: Audit,
        *,
        key: str,
        role: str,
        task: str,
        task_id: str,
        redact: Callable[[str], str],
        may_be_silent: bool = False,
    ) -> None:
        self.name = model.name
        self.turn = 0
        self.headers = {"X-Hive-Role": role} | ({"X-Hive-Task": task_id} if task_id else {})
        self.key = key
        self.first_tools: Collection[str] = ()  # if any, the only ones that the first request describes
        self._model, self._audit, self._redact = model, audit, redact
        self._role, self._task, self._may_be_silent = role, task, may_be_silent

    def capabilities(self) -> Capabilities:
        return self._model.capabilities()

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._model.price(input_tokens, output_tokens)

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        key = f"{self.key}.{self.turn + 1}"
        stored = self._audit.find(key, ModelCall)
        reply = stored.reply if stored else await self._buy(request, key)
        self.turn += 1
        return reply

    async def _buy(self, request: Request, key: str) -> Reply:
        messages = tuple(
            replace(message, content=self._redact(message.content)) for message in request.messages
        )
        if self.first_tools and not self.turn:
            tools = tuple(tool for tool in request.tools if tool.name in self.first_tools)
            request = replace(request, tools=tools or request.tools)
        self._audit.announce(self._task, self._role)
        started = time.monotonic()
        try:
            reply = await self._model.generate(replace(request, messages=messages, headers=self.headers))
        except BlankReply:
            if not self._may_be_silent:
                raise
            reply = Reply(Message("assistant"), model=self.name)
        reply = self._cleaned(reply)
        spoken = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=-1)
        call = ModelCall(self._role, messages[spoken + 1 :], [tool.name for tool in request.tools], reply)
        summary = tr("{role} answered ({tokens:,} tokens)", role=self._role, tokens=reply.usage.total_tokens)
        self._audit.record(
            "model", summary, call, key=key, task=self._task, seconds=time.monotonic() - started
        )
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
        return msgspec.json.decode(self._redact(msgspec.json.encode(reply).decode()), type=Reply)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
