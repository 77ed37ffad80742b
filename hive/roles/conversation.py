"""A role's conversation, with each reply and each tool result in the build's journal."""

import time
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hive.models.types import Capabilities, Image, Message, OnText, Reply, Request, ToolCall
from hive.roles.advice import AdviceMarks
from hive.roles.models import ModelCall
from hive.roles.services import Services
from hive.roles.working_copy import WorkingCopy
from hive.runtime.calls import RunCall
from hive.runtime.recording import RecordedConversation
from hive.storage.records import PlannedTask
from hive.text import one_line

_SHOW_FILES = ("file_read", "file_edit", "search", "outline", "find_symbol")


class ToolStep(Struct):
    call: ToolCall
    result: Message
    tree: str  # the files as the call left them
    refusals: list[str]
    turn: int  # a sub-agent's own calls move both counters on
    calls: int


class RoleConversation(RecordedConversation):
    def __init__(
        self,
        services: Services,
        role: str,
        key: str,
        task: PlannedTask | None,
        files: WorkingCopy,
        mask: Callable[[str], str],
        images: Sequence[Image] = (),
    ) -> None:
        self.name, self.files = services.models.name(role), files
        # The tools that can reach beyond the project, each with what hides the user's passwords in its results.
        self.foreign_tools: dict[str, Callable[[str], str]] = {}
        self.trail: list[str] = []  # the calls so far, a line each
        self._services, self._role, self._key, self._task, self._mask = services, role, key, task, mask
        self._images, self._marks = tuple(images), AdviceMarks()
        self._messages: Sequence[Message] = ()  # of the request in hand

    @property
    def is_advised(self) -> bool:
        return bool(self._marks)

    def capabilities(self) -> Capabilities:
        return self._services.models.capabilities(self._role)

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        self._messages = request.messages
        return await super().generate(request, on_text)

    async def stored_reply(self) -> Reply | None:
        if not (stored := self._services.journal.find(f"{self._key}.{self.replies + 1}", ModelCall)):
            return None
        self._marks.extend(self._messages, stored.advised)
        return stored.reply

    async def buy_reply(self, request: Request) -> Reply:
        self._marks.extend(request.messages, len(advice := self._services.advice()))
        messages = [
            each if each.role == "assistant" else replace(each, content=self._mask(each.content))
            for each in self._marks.placed(request.messages, advice)
        ]
        first = next(at for at, message in enumerate(messages) if message.role == "user")
        messages[first] = replace(messages[first], images=self._images)
        key, request = f"{self._key}.{self.replies + 1}", replace(request, messages=tuple(messages))
        return await self._services.models.buy(self._role, key, self._task, request, len(advice))

    async def stored_result(self) -> Message | None:
        if not (step := self._services.journal.find(f"{self._key}.tool{self.calls}", ToolStep)):
            return None
        self.replies, self.calls = step.turn, step.calls
        self.trail.append(_line(step.call))
        if step.tree:
            self.files.tree, self.files.refusals = self._services.store.tree(step.tree), step.refusals
        return step.result

    async def make_call(self, call: ToolCall, run: RunCall) -> Message:
        journal, files, started = self._services.journal, self.files, time.monotonic()
        key = f"{self._key}.tool{self.calls}"
        if files.is_pinned:
            files.checkout()
        result = await run()
        files.read_back()
        # A file is shown as it is, or an edit to it would not fit.
        content = result.content if call.name in _SHOW_FILES else files.tidy(result.content)
        if call.name in self.foreign_tools:
            content = self.foreign_tools[call.name](content)
        result = replace(result, content=self._mask(journal.redact(content)))
        step = ToolStep(call, result, files.tree.sha, files.refusals, self.replies, self.calls)
        self.trail.append(_line(call))
        summary, task = _line(call) + " ✗" * result.is_error, self._task.key if self._task else ""
        journal.record("tool", summary, step, key=key, task=task, seconds=time.monotonic() - started)
        return result


def _line(call: ToolCall) -> str:
    return f"{one_line(call.name, 40)} {one_line(call.arguments, 100)}"
