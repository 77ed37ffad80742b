"""From a model's tool call to the message that answers it."""

import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from hive.errors import HiveError, Stopped
from hive.i18n import tr
from hive.models.types import Message, ToolCall
from hive.runtime.errors import InvalidCall
from hive.runtime.tools import Tool
from hive.storage.files import is_disk_full
from hive.text import clip

RunCall = Callable[[], Awaitable[Message]]
ToolRunner = Callable[[ToolCall, RunCall], Awaitable[Message]]

CUT_OFF = "Your reply was cut off at the length limit, so this call was not run. Send less at a time."


def prepare(call: ToolCall, tools: Mapping[str, Tool], limit: int) -> RunCall:
    """Check a call without running it, or raise InvalidCall. `limit` bounds its result."""
    if call.name not in tools:
        raise InvalidCall(f"There is no tool named {call.name[:80]!r}. Tools: {', '.join(tools) or 'none'}.")
    try:
        # Small models leave raw newlines in strings, whose meaning is plain. Nothing else is guessed at.
        arguments = json.loads(call.arguments.strip() or "{}", strict=False)
    except (ValueError, RecursionError) as error:
        raise InvalidCall(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise InvalidCall("The arguments must be one JSON object.")
    return partial(_answer, call, tools[call.name].prepare(arguments), limit)


def refusal(call: ToolCall, reason: object, limit: int) -> RunCall:
    async def refuse() -> Message:
        return _result(call, f"Error: {reason}", limit, failed=True)

    return refuse


async def _answer(call: ToolCall, run: Callable[[], Awaitable[str]], limit: int) -> Message:
    try:
        return _result(call, await run(), limit, failed=False)
    except Stopped:
        raise
    except HiveError as error:
        return _result(call, f"Error: {error}", limit, failed=True)
    except Exception as error:
        if is_disk_full(error):
            raise Stopped(tr("The disk is full. Free some space, then try again.")) from error
        return _result(call, f"Error: {type(error).__name__}: {error}", limit, failed=True)


def _result(call: ToolCall, text: str, limit: int, *, failed: bool) -> Message:
    # A file name that is not UTF-8 arrives as lone surrogates, which no request can carry.
    content = clip(text, limit).encode(errors="replace").decode()
    return Message("tool", content or "(no output)", tool_call_id=call.id, is_error=failed)
