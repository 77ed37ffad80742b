"""The Planner's conversation, from which its tasks' roles go on. They see what it read, at a cache's price."""

from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from hive.models.types import Message, ToolCall
from hive.recipes.cache import digest

_SHORTEST_LINE = 12  # shorter lines are in every file


class Exploration(Struct, frozen=True, dict=True):
    version: int
    tree: str  # the files as the Planner saw them
    setting: str  # see `setting_of`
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

    def readings(self) -> list[tuple[ToolCall, str]]:
        """Each call with its result, for a role that cannot take the messages as they are."""
        calls = (call for message in self.messages for call in message.tool_calls)
        return list(zip(calls, (each.content for each in self.messages if each.role == "tool"), strict=False))


def setting_of(model: str, system: str, tools: Iterable[str]) -> str:
    """Some providers refuse a model's reasoning once any of these differs, and others refuse its calls without it."""
    return digest(model, system, list(tools))
