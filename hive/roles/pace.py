"""A role's turns and context are limited. It is told as it nears either end, and stopped in time for a last word."""

from collections.abc import Sequence

from msgspec.structs import replace

from hive.models.tokens import estimate_request, estimate_tokens
from hive.models.types import Message, ToolCall
from hive.runtime import events
from hive.runtime.calls import RunCall, ToolRunner

WRITING_TOOLS = ("file_write", "file_edit")
_WARNING_TURNS = 4
_WARNING_SHARE, _LAST_SHARE = 0.7, 0.88  # of the context


class Pace:
    def __init__(self, turns: int, tokens: int) -> None:
        self.turns, self._tokens = max(turns - 1, 1), tokens  # one turn is kept for the last word
        self._turn = self._used = 0

    def follow(self, event: events.Event, context: object) -> None:
        if isinstance(event, events.ModelAsked):
            self._turn, self._used = self._turn + 1, estimate_request(event.request)
        elif isinstance(event, events.ModelReplied):
            message = event.reply.message
            self._used += estimate_tokens(
                message.content + "".join(call.arguments for call in message.tool_calls)
            )

    def announcing(self, run_tool: ToolRunner) -> ToolRunner:
        """The notice joins the newest result, since nothing earlier in a conversation may change."""

        async def run_and_announce(call: ToolCall, run: RunCall) -> Message:
            result = await run_tool(call, run)
            if self._used + estimate_tokens(result.content) > self._tokens * (1 + _LAST_SHARE) / 2:
                result = replace(
                    result, content="[The call was made, but there is no room left for its result.]"
                )
                self._used = max(self._used, int(self._tokens * _LAST_SHARE) + 1)
            self._used += estimate_tokens(result.content)
            if 0 < (left := self.turns - self._turn) <= _WARNING_TURNS:
                notice = f"Turns left: {left}. Finish what you can."
            elif self._used > self._tokens * _WARNING_SHARE:
                notice = "Your context is nearly full. Finish what you can."
            else:
                return result
            return replace(result, content=f"{result.content}\n[{notice}]")

        return run_and_announce

    def is_over(self, messages: Sequence[Message]) -> bool:
        is_full = self._used > self._tokens * _LAST_SHARE
        return self._turn >= self.turns or is_full or _going_in_circles(messages)


def _going_in_circles(messages: Sequence[Message]) -> bool:
    """The same calls twice running, or one set of calls over and over between others."""
    rounds = [
        [(c.name, c.arguments) for c in message.tool_calls] for message in messages if message.tool_calls
    ]
    writes = any(name in WRITING_TOOLS for name, _ in rounds[-1])
    return rounds[-2:-1] == rounds[-1:] or (writes and rounds.count(rounds[-1]) > 2)
