"""What a server has shown about itself, so that later requests do not repeat a mistake."""

import threading

from msgspec.structs import replace

from hive.models.faults import Fault, refused_features, revealed_context, revealed_output_limit
from hive.models.tokens import estimate_message, estimate_request
from hive.models.types import Message, Request

_REASONING_ROOM = (8192, 32_768)
_LEAST_REPLY_TOKENS = 256


class Lessons:
    def __init__(self, context_tokens: int | None, tool_calls: bool | None) -> None:
        self.context_tokens = context_tokens
        self.refused = frozenset({"tools"} if tool_calls is False else ())
        self.reasoning_tokens = 0
        self._output_tokens: int | None = None
        self._lock = threading.Lock()

    def apply(self, request: Request) -> Request:
        if "tools" in self.refused:
            request = replace(request, tools=(), messages=tuple(map(_as_plain_text, request.messages)))
        if "schema" in self.refused:
            request = replace(request, schema=None)
        if "temperature" in self.refused:
            request = replace(request, temperature=None)
        limit = request.max_tokens + self.reasoning_tokens
        if self.context_tokens:  # some servers count the allowance against the context
            limit = min(limit, max(self.context_tokens - estimate_request(request), _LEAST_REPLY_TOKENS))
        return replace(request, max_tokens=min(limit, self._output_tokens or limit))

    def learn(self, fault: Fault, request: Request, refused_before: frozenset[str]) -> bool:
        """Whether the request will now go out in another form, which the server may accept."""
        if context := revealed_context(fault):
            self.lower_context(context)
        offered = {
            "tools": request.tools,
            "schema": request.schema,
            "temperature": request.temperature is not None,
        }
        features = {each for each in refused_features(fault) - refused_before if offered.get(each, True)}
        output_tokens = revealed_output_limit(fault, request.max_tokens)
        with self._lock:
            self.refused |= features
            self._output_tokens = output_tokens or self._output_tokens
        return bool(features or output_tokens)

    def lower_context(self, tokens: int) -> None:
        with self._lock:
            self.context_tokens = min(tokens, self.context_tokens or tokens)

    def widen_for_reasoning(self, room_before: int) -> None:
        room = next((room for room in _REASONING_ROOM if room > room_before), room_before)
        with self._lock:
            self.reasoning_tokens = max(self.reasoning_tokens, room)


def truncated_context(request: Request, reported: int) -> int | None:
    """The context that a server seems to have, if it read far fewer tokens than it was sent."""
    sent = sum(map(estimate_message, request.messages))
    # A count that ends on a usual context size needs less of a gap to be believed.
    on_boundary = -reported % 2048 <= 1
    if reported <= 1024 or reported > sent * (0.7 if on_boundary else 0.4):
        return None
    return reported + -reported % 2048


def _as_plain_text(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"Result of the tool call:\n{message.content}")
    if message.tool_calls:
        calls = (f"Called {call.name} with {call.arguments}" for call in message.tool_calls)
        return Message("assistant", "\n".join([message.content, *calls]).strip())
    return message
