"""Keeps a long transcript within a model's context."""

from collections.abc import Sequence

import msgspec

from hive.models.types import Message

BYTES_PER_TOKEN = 3  # on the safe side for English and code, about right for Chinese
LEFT_OUT = "[This earlier result was left out to save room.]"


def estimate_tokens(value: object) -> int:
    return len(msgspec.json.encode(value)) // BYTES_PER_TOKEN


def fit(messages: Sequence[Message], room: int) -> tuple[Message, ...]:
    """Blank the oldest tool results until the rest fits. The latest round is always kept."""
    kept = list(messages)
    excess = estimate_tokens(kept) - room
    latest = max((index for index, message in enumerate(kept) if message.role == "assistant"), default=0)
    for index, message in enumerate(kept[:latest]):
        if excess > 0 and message.role == "tool" and len(message.content) > len(LEFT_OUT):
            kept[index] = msgspec.structs.replace(message, content=LEFT_OUT)
            excess -= estimate_tokens(message.content) - estimate_tokens(LEFT_OUT)
    return tuple(kept)
