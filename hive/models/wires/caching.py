"""Marks for a provider's cache: at the end of what all of a build's requests share, and at a conversation's tail."""

import hashlib
import re
from typing import Any

from hive.models.dialects import Dialect
from hive.models.types import Request

_EPHEMERAL = {"cache_control": {"type": "ephemeral"}}
_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.[6-9]|[6-9])")


def mark_messages(body: dict[str, Any], request: Request) -> None:
    if system := body.get("system"):
        system[-1] = system[-1] | _EPHEMERAL
    if (turns := body["messages"]) and turns[-1]["role"] == "user" and _goes_on(request):
        turns[-1]["content"][-1] |= _EPHEMERAL


def mark_chat(body: dict[str, Any], request: Request, dialect: Dialect) -> None:
    if dialect.cache == "keyed":
        body["prompt_cache_key"] = _key(request)
    if dialect.cache == "marked" and "claude" in body["model"]:
        turns = body["messages"]
        for turn in turns:
            if turn["role"] != "assistant" and turn["content"] and isinstance(turn["content"], str):
                is_shared = turn is turns[0] and turn["role"] == "system"
                is_marked = is_shared or (turn is turns[-1] and _goes_on(request))
                turn["content"] = [
                    {"type": "text", "text": turn["content"]} | (_EPHEMERAL if is_marked else {})
                ]


def mark_responses(body: dict[str, Any], request: Request, dialect: Dialect) -> None:
    """OpenAI marks the tail by itself."""
    if dialect.cache != "keyed":
        return
    body["prompt_cache_key"] = _key(request)
    first: dict[str, Any] = next(iter(body["input"]), {})
    if first.get("role") == "system" and _TAKES_BREAKPOINTS.match(body["model"]):
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        first["content"] = [{"type": "input_text", "text": first["content"]} | mark]


def _goes_on(request: Request) -> bool:
    """Writing to the cache costs extra, so the tail is marked only where a further turn is likely."""
    return bool(request.tools) or any(message.role == "assistant" for message in request.messages)


def _key(request: Request) -> str:
    """Sends requests that begin alike to the same cache."""
    shared = "".join(message.content for message in request.messages[:1])
    return f"hive-{hashlib.sha256(shared.encode(errors='replace')).hexdigest()[:24]}"
