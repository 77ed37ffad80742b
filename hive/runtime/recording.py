"""A conversation that can be started again: it replays its stored steps, then goes on."""

from abc import abstractmethod

from hive.models.types import Message, Model, OnText, Reply, Request, ToolCall
from hive.runtime.calls import RunCall


class RecordedConversation(Model):
    """Stands in for an agent's model, and `run_tool` is the agent's tool runner.

    A step is found by its place in the conversation, not by its content. A subclass says where steps are kept.
    """

    replies = 0  # received so far
    calls = 0  # begun so far

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        reply = await self.stored_reply() or await self.buy_reply(request)
        self.replies += 1
        return reply

    async def run_tool(self, call: ToolCall, run: RunCall) -> Message:
        self.calls += 1
        return await self.stored_result() or await self.make_call(call, run)

    @abstractmethod
    async def stored_reply(self) -> Reply | None: ...

    @abstractmethod
    async def buy_reply(self, request: Request) -> Reply:
        """Ask the model, and store its reply before returning it."""

    @abstractmethod
    async def stored_result(self) -> Message | None: ...

    @abstractmethod
    async def make_call(self, call: ToolCall, run: RunCall) -> Message:
        """Run the tool, and store its result before returning it."""
