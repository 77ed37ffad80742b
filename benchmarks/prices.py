"""What requests cost where a provider caches their beginnings, in tokens of fresh input."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

CACHED_PRICE, OUTPUT_PRICE = 0.1, 5
_LEAST_TOKENS, _BLOCK_TOKENS = 1024, 128
_PIECE = 64  # characters; well under a block


@dataclass(frozen=True)
class Call:
    role: str
    asked_at: float
    prompt_tokens: int
    reply_tokens: int
    repeated_tokens: int  # of the prompt, by comparison with the run's earlier requests
    cached_tokens: int  # of the prompt, by the server's word
    reused: bool  # the reply was a stored one


def prefixes_of(body: dict[str, Any]) -> list[bytes]:
    """A hash of each longer beginning of the prompt. Providers put the tools before the messages."""
    text = json.dumps([body.get("tools") or [], body.get("messages")], ensure_ascii=False)
    running, prefixes = hashlib.sha256(), []
    for start in range(0, len(text), _PIECE):
        running.update(text[start : start + _PIECE].encode(errors="replace"))
        prefixes.append(running.digest()[:12])
    return prefixes


def repeated_share(prefixes: Sequence[bytes], earlier: Counter[bytes]) -> float:
    return len(list(takewhile(earlier.get, prefixes))) / len(prefixes)


def cacheable(tokens: float) -> int:
    return int(tokens // _BLOCK_TOKENS) * _BLOCK_TOKENS if tokens >= _LEAST_TOKENS else 0


def cost_by_role(calls: Sequence[Call]) -> dict[str, float]:
    """One run's. The server's count of cached tokens holds if it ever gave one."""
    is_reported = any(call.cached_tokens for call in calls)
    costs = dict.fromkeys((call.role for call in calls), 0.0)
    for call in calls:
        cached = call.cached_tokens if is_reported else call.repeated_tokens
        costs[call.role] += call.prompt_tokens - cached + CACHED_PRICE * cached
        costs[call.role] += OUTPUT_PRICE * call.reply_tokens
    return costs
