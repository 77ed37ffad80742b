"""A role's conversation, with each reply and each tool result in the build's journal."""

import time
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from hive.models.types import Capabilities, Message, Reply, Request, ToolCall
from hive.roles.models import ModelCall
from hive.roles.services import Services
from hive.roles.working_copy import WorkingCopy
from hive.runtime.calls import RunCall
from hive.runtime.recording import RecordedConversation
from hive.storage.records import PlannedTask
from hive.text import one_line


class ToolStep(Struct):
    call: ToolCall
    result: Message
    tree: str  # the files as the call left them
    refusals: list[str]
    turn: int  # a sub-agent's own calls move both counters on
    calls: int


class RoleConversation(RecordedConversation):
    def __init__(self, services: Services, role: str, key: str, task: PlannedTask | None) -> None:
        self.name = services.models.name(role)
        self.files: WorkingCopy | None = None
        self.first_tools: Collection[str] = ()  # if any, the only ones that the first request describes
        self._services, self._role, self._key, self._task = services, role, key, task

    def capabilities(self) -> Capabilities:
        return self._services.models.capabilities(self._role)

    async def stored_reply(self) -> Reply | None:
        stored = self._services.journal.find(f"{self._key}.{self.replies + 1}", ModelCall)
        return stored.reply if stored else None

    async def buy_reply(self, request: Request) -> Reply:
        if not self.replies and (
            first := tuple(each for each in request.tools if each.name in self.first_tools)
        ):
            request = replace(request, tools=first)
        return await self._services.models.buy(
            self._role, f"{self._key}.{self.replies + 1}", self._task, request
        )

    async def stored_result(self) -> Message | None:
        if not (step := self._services.journal.find(f"{self._key}.tool{self.calls}", ToolStep)):
            return None
        self.replies, self.calls = step.turn, step.calls
        if self.files and step.tree:
            self.files.tree, self.files.refusals = self._services.store.tree(step.tree), step.refusals
        return step.result

    async def make_call(self, call: ToolCall, run: RunCall) -> Message:
        journal, files, key, started = (
            self._services.journal,
            self.files,
            f"{self._key}.tool{self.calls}",
            time.monotonic(),
        )
        result = await (files.run(call, run) if files else run())
        result = replace(result, content=journal.redact(result.content))
        tree, refusals = (files.tree.sha, files.refusals) if files else ("", [])
        step = ToolStep(call, result, tree, refusals, self.replies, self.calls)
        summary = f"{one_line(call.name, 40)} {one_line(call.arguments, 70)}{' ✗' * result.is_error}"
        task = self._task.key if self._task else ""
        journal.record("tool", summary, step, key=key, task=task, seconds=time.monotonic() - started)
        return result
