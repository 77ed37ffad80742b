"""Token counts without a tokenizer: quick, and on the high side."""

import json

from hive.models.types import Message, Request

_ASCII_CHARACTERS_A_TOKEN = 3.2  # prose is nearer 4, code and JSON nearer 3
_OTHER_BYTES_A_TOKEN = 2.5  # a Chinese character is 3 bytes, and about one token
_FRAMING_TOKENS = 5
_IMAGE_TOKENS = 2_500  # providers scale a picture down to about this much


def estimate_tokens(text: str) -> int:
    if not text:
        return 0
    plain = len(text.encode("ascii", "ignore"))
    other = len(text.encode("utf-8", "replace")) - plain
    return int(plain / _ASCII_CHARACTERS_A_TOKEN + other / _OTHER_BYTES_A_TOKEN) + 1


def estimate_message(message: Message) -> int:
    calls = sum(estimate_tokens(call.name + call.arguments) + _FRAMING_TOKENS for call in message.tool_calls)
    return estimate_tokens(message.content) + calls + _IMAGE_TOKENS * len(message.images) + _FRAMING_TOKENS


def estimate_request(request: Request) -> int:
    """The input tokens of a request: its messages, tools and schema."""
    extras: list[object] = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
    if request.schema:
        extras.append(request.schema)
    declared = sum(estimate_tokens(json.dumps(extra, ensure_ascii=False)) for extra in extras)
    return declared + sum(map(estimate_message, request.messages))


def estimate_billed(request: Request) -> int:
    """With the reasoning that goes back to the provider, which may bill it as input."""
    returned = sum(
        max(estimate_tokens(json.dumps(message.native, ensure_ascii=False)) - estimate_message(message), 0)
        for message in request.messages
        if message.native
    )
    return estimate_request(request) + returned
