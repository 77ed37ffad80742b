"""A goal's record of replies and tool results. A goal that is started again replays it, then goes on."""

import asyncio
import time
from collections.abc import Collection, Sequence

import msgspec

from hive.errors import Stopped
from hive.memory.database import Database, Table, Transaction, current_call, reads, writes
from hive.models.types import Capabilities, Message, Model, Reply, Request, ToolCall
from hive.runtime.calls import RunCall
from hive.runtime.recording import RecordedConversation
from hive.storage.faults import fault_point

TURN_SECONDS = 300

TOOK_EFFECT = (
    "This call was carried out, but a restart lost its result. Do not make the change again. "
    "If you need the result, look it up."
)
OUTCOME_UNKNOWN = "Error: a restart cut this call short. Check whether it took effect before you repeat it."


class TurnOver(Stopped):
    """The goal has had its time for this cycle, or was cancelled. Raised only between steps."""


class Steps(Table):
    @reads
    def load(self, tx: Transaction, goal_id: str, step: str) -> bytes | None:
        if tx.value("SELECT status FROM goals WHERE goal_id = ?", goal_id) != "pending":
            raise TurnOver
        sql = "SELECT value FROM steps WHERE goal_id = ? AND step = ?"
        saved: bytes | None = tx.value(sql, goal_id, step)
        return saved

    @writes
    def save(self, tx: Transaction, goal_id: str, step: str, value: Reply | Message) -> None:
        if tx.run("UPDATE goals SET stalls = 0 WHERE goal_id = ? AND status = 'pending'", goal_id):
            tx.run("INSERT OR REPLACE INTO steps VALUES (?, ?, ?)", goal_id, step, msgspec.json.encode(value))


class GoalConversation(RecordedConversation):
    """`receipted` names the tools whose changes are all made in `databases`, the goal's own being the first.
    Those take effect exactly once. Any other tool runs at most once.
    """

    def __init__(
        self, model: Model, goal_id: str, databases: Sequence[Database], receipted: Collection[str]
    ) -> None:
        self.name = model.name
        self._model = model
        self._goal_id = goal_id
        self._databases = databases
        self._receipted = receipted
        self._steps = Steps(databases[0])
        self._deadline: float | None = None

    def capabilities(self) -> Capabilities:
        return self._model.capabilities()

    async def stored_reply(self) -> Reply | None:
        saved = await self._steps.load(self._goal_id, f"reply-{self.replies + self.calls + 1}")
        return msgspec.json.decode(saved, type=Reply) if saved else None

    async def buy_reply(self, request: Request) -> Reply:
        if self._deadline is None:
            self._deadline = time.monotonic() + TURN_SECONDS
        elif time.monotonic() > self._deadline:
            raise TurnOver
        if not self.replies:
            await asyncio.to_thread(self._drop_stale_receipts)
        reply = await self._model.generate(request)
        await asyncio.shield(self._steps.save(self._goal_id, f"reply-{self.replies + self.calls + 1}", reply))
        fault_point("goal.reply.after")
        return reply

    async def stored_result(self) -> Message | None:
        saved = await self._steps.load(self._goal_id, f"call-{self.replies + self.calls}")
        return msgspec.json.decode(saved, type=Message) if saved else None

    async def make_call(self, call: ToolCall, run: RunCall) -> Message:
        # A daemon that is asked to stop lets the call finish, so that its result is known.
        running = asyncio.create_task(self._run_and_save(f"call-{self.replies + self.calls}", call, run))
        try:
            return await asyncio.shield(running)
        finally:
            await asyncio.wait([running])

    async def _run_and_save(self, step: str, call: ToolCall, run: RunCall) -> Message:
        receipt = f"{self._goal_id}/{step}"
        if call.name not in self._receipted:
            # Stands as the result, unless the call returns and replaces it.
            unknown = Message("tool", OUTCOME_UNKNOWN, tool_call_id=call.id, is_error=True)
            await self._steps.save(self._goal_id, step, unknown)
        if await asyncio.to_thread(self._has_receipt, receipt):
            result = Message("tool", TOOK_EFFECT, tool_call_id=call.id)
        else:
            token = current_call.set(receipt)
            try:
                result = await run()
            finally:
                current_call.reset(token)
        fault_point("goal.tool.before")
        await self._steps.save(self._goal_id, step, result)
        fault_point("goal.tool.after")
        return result

    def _drop_stale_receipts(self) -> None:
        """A new hive.db gives out goal ids again, while the other databases keep the old goals' receipts."""
        for database in self._databases[1:]:
            if database.path.exists():
                with database.writing() as tx:
                    tx.drop_receipts(self._goal_id)

    def _has_receipt(self, receipt: str) -> bool:
        return any(database.path.exists() and database.has_receipt(receipt) for database in self._databases)
