"""Keeps a long transcript within a model's context."""

from msgspec.structs import replace

from hive.models.tokens import estimate_request, estimate_tokens
from hive.models.types import Request

LEFT_OUT = "[This earlier result was left out to save room.]"


def fit(request: Request, context_tokens: int) -> Request:
    """Blank the oldest tool results until the request fits. The latest round is always kept."""
    excess = estimate_request(request) + min(request.max_tokens, context_tokens // 2) - context_tokens
    kept = list(request.messages)
    latest = max((index for index, message in enumerate(kept) if message.role == "assistant"), default=0)
    for index, message in enumerate(kept[:latest]):
        if excess > 0 and message.role == "tool" and len(message.content) > len(LEFT_OUT):
            kept[index] = replace(message, content=LEFT_OUT)
            excess -= estimate_tokens(message.content) - estimate_tokens(LEFT_OUT)
    return replace(request, messages=tuple(kept))
