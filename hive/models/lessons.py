"""What a server has shown about itself, so that later requests do not repeat a mistake."""

import threading
from collections.abc import Callable

from msgspec.structs import replace

from hive.models import notices
from hive.models.backend import Try
from hive.models.faults import (
    Fault,
    Kind,
    counts_the_allowance,
    refused_features,
    revealed_context,
    revealed_output_limit,
)
from hive.models.tokens import estimate_message, estimate_request
from hive.models.types import Capabilities, Message, Request
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Wire

# Beside the answer. With a role's usual cap, the first makes the 64K that reasoning models are built for.
REASONING_ROOM = (48_000, 112_000)
_LEAST_REPLY_TOKENS = 256


class Lessons:
    def __init__(self, endpoint: Endpoint, notify: Callable[[str], None]) -> None:
        has_no_tools = endpoint.provider == "embedded" or endpoint.tool_calls is False
        self.context_tokens = endpoint.context_tokens
        self.refused = frozenset({"tools"} if has_no_tools else ())
        self.found: Capabilities | None = None
        self.reasons = False
        self.reasoning_tokens = 0  # added even to a cap that the user set, once that has proved too low
        self.stalls = 0
        self._endpoint, self._notify = endpoint, notify
        self._output_tokens: int | None = None
        self._stale: set[str] = set()  # reasoning that the server no longer takes back
        self._told: set[str] = set()
        self._lock = threading.Lock()

    @property
    def wire(self) -> Wire:
        return "responses" if self.refused & {"chat", "responses"} == {"chat"} else self._endpoint.wire

    def tell_once(self, topic: str, notice: str) -> None:
        with self._lock:
            is_new = topic not in self._told
            self._told.add(topic)
        if is_new and notice:
            self._notify(notice)

    def apply(self, request: Request, room: int) -> Request:
        """The request as the server will take it, with at least `room` tokens to reason in."""
        if self._stale:
            kept = (replace(m, native={}) if repr(m.native) in self._stale else m for m in request.messages)
            request = replace(request, messages=tuple(kept))
        if "tools" in self.refused:
            request = replace(request, tools=(), messages=tuple(map(_as_plain_text, request.messages)))
        if "schema" in self.refused:
            request = replace(request, schema=None)
        if "temperature" in self.refused:
            request = replace(request, temperature=None)
        limit = request.max_tokens + max(self.reasoning_tokens, room)
        if self.context_tokens:  # some servers count the allowance against the context
            limit = min(limit, max(self.context_tokens - estimate_request(request), _LEAST_REPLY_TOKENS))
        if self._output_tokens and self._output_tokens < request.max_tokens:
            self.tell_once("output", notices.shortened(self._endpoint.model, self._output_tokens))
        return replace(request, max_tokens=min(limit, self._output_tokens or limit))

    def learn(self, fault: Fault, attempt: Try) -> bool:
        """Whether the request will now go out in another form, which the server may accept."""
        request = attempt.request
        output_tokens = revealed_output_limit(fault, request.max_tokens)
        if context := revealed_context(fault):
            self.lower_context(context)
        room = (context or 0) - estimate_request(request)
        fits_now = counts_the_allowance(fault) and _LEAST_REPLY_TOKENS < room < request.max_tokens
        features = self._features(fault, attempt)
        with self._lock:
            if "signature" in features:
                self._stale |= {repr(message.native) for message in request.messages if message.native}
            self.refused |= features - {"signature"}
            self._output_tokens = output_tokens or self._output_tokens
        for feature in sorted(features):
            self.tell_once(feature, notices.dropped(feature, self._endpoint.model))
        return bool(features or output_tokens or fits_now)

    def lower_context(self, tokens: int) -> None:
        with self._lock:
            self.context_tokens = min(tokens, self.context_tokens or tokens)

    def widen_for_reasoning(self, room_before: int) -> None:
        room = next((room for room in REASONING_ROOM if room > room_before), room_before)
        with self._lock:
            self.reasoning_tokens = max(self.reasoning_tokens, room)

    def _features(self, fault: Fault, attempt: Try) -> set[str]:
        request = attempt.request
        offered = {
            "tools": request.tools,
            "schema": request.schema,
            "temperature": request.temperature is not None,
            "effort": attempt.effort,
            "signature": any(message.native for message in request.messages),
            "chat": attempt.wire == "chat",
        }
        features = {each for each in refused_features(fault) - attempt.refused if offered.get(each, True)}
        if "chat" in features:  # there, nothing need be dropped
            return {"chat"}
        if attempt.wire != self._endpoint.wire and fault.kind is Kind.NOT_FOUND:
            return {"responses"}
        if "reasoning" in features:
            features.discard("signature")
        # Another role's effort may be one that the model takes.
        return {f"effort:{attempt.effort}" if each == "effort" else each for each in features}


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
