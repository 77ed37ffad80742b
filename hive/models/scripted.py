"""A strict stand-in for a model, for testing agents without a provider."""

import json
import re
import threading
from collections.abc import Iterable
from itertools import count

from msgspec.structs import replace

from hive.models.tokens import estimate_message, estimate_request
from hive.models.types import Capabilities, Message, Model, OnText, Reply, Request, ToolCall, Usage

Step = str | Message | Reply | Exception


def call(name: str, /, **arguments: object) -> Message:
    """A step that calls one tool: `call("file_read", path="notes.txt")`."""
    return Message("assistant", tool_calls=(ToolCall("", name, json.dumps(arguments)),))


def calls(*steps: Message, text: str = "") -> Message:
    """A step that calls several tools at once: `calls(call("a"), call("b"))`."""
    return Message("assistant", text, tuple(each for step in steps for each in step.tool_calls))


class ScriptedModel(Model):
    """Gives its steps in order, raising any that is an exception, and fails on a surplus request."""

    name = "scripted"

    def __init__(self, steps: Iterable[Step] = (), *, capabilities: Capabilities | None = None) -> None:
        self.requests: list[Request] = []
        self._steps = list(steps)
        self._capabilities = capabilities or Capabilities()
        self._call_numbers = count(1)
        self._lock = threading.Lock()

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        with self._lock:
            self.requests.append(request)
            if len(self.requests) > len(self._steps):
                raise AssertionError(
                    f"Request {len(self.requests)} has no scripted reply: the script has {len(self._steps)}."
                )
            reply = self._reply(self._steps[len(self.requests) - 1], request)
        if on_text:
            for word in re.findall(r"\S+\s*|\s+", reply.message.content):
                on_text(word)
        return reply

    def capabilities(self) -> Capabilities:
        return self._capabilities

    def assert_exhausted(self) -> None:
        """Fail unless there was exactly one request for each step."""
        if len(self.requests) != len(self._steps):
            raise AssertionError(
                f"The script has {len(self._steps)} replies, but got {len(self.requests)} requests."
            )

    def _reply(self, step: Step, request: Request) -> Reply:
        if isinstance(step, Exception):
            raise step
        if isinstance(step, Reply):
            return step
        message = Message("assistant", step) if isinstance(step, str) else step
        numbered = tuple(
            replace(each, id=each.id or f"call_{next(self._call_numbers)}") for each in message.tool_calls
        )
        read, written = estimate_request(request), estimate_message(message)
        usage = Usage(read, written, unpriced_tokens=read + written)
        return Reply(
            replace(message, tool_calls=numbered), usage, "tool_calls" if numbered else "end", self.name
        )
