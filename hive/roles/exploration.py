"""The Planner's conversation, from which its tasks' roles go on. They see what it read, at a cache's price."""

from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from hive.models.types import Message

_SHORTEST_LINE = 12  # shorter lines are in every file


class Exploration(Struct, frozen=True, dict=True):
    version: int
    tree: str  # the files as the Planner saw them
    model: str
    messages: tuple[Message, ...]  # without the system message

    @cached_property
    def size(self) -> int:
        calls = (call.arguments for message in self.messages for call in message.tool_calls)
        return sum(map(len, calls)) + sum(len(message.content) for message in self.messages)

    @cached_property
    def _results(self) -> str:
        return "\n".join(message.content for message in self.messages if message.role == "tool")

    def holds(self, text: str) -> bool:
        """Whether most of this text was read, by whatever tool."""
        lines = [line for line in map(str.strip, text.splitlines()) if len(line) >= _SHORTEST_LINE]
        return 2 * sum(line in self._results for line in lines) > len(lines)

    def history_for(self, model: str) -> tuple[Message, ...]:
        """A model's reasoning is of no use to another, which may refuse it."""
        return tuple(each if model == self.model else replace(each, native={}) for each in self.messages)
