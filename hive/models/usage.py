"""A provider's account of a call, in whichever of the usual spellings it comes."""

import math
from collections.abc import Mapping
from typing import Any

from hive.models.backend import Counts

_TICKS_A_DOLLAR = 10**10


def read_counts(usage: object) -> Counts:
    top = usage if isinstance(usage, dict) else {}
    flat = dict(top)
    for side in ("prompt", "input", "completion", "output"):
        flat = member(top, f"{side}_tokens_details") | flat

    def first(*names: str) -> int:
        return next(filter(None, (int(_amount(flat.get(name))) for name in names)), 0)

    # Only Anthropic counts cached tokens apart from the rest of the input.
    read, written = first("cache_read_input_tokens"), first("cache_creation_input_tokens")
    prompt = first("prompt_tokens", "promptTokenCount") or first("input_tokens") + read + written
    output = first("completion_tokens", "output_tokens", "candidatesTokenCount") + first("thoughtsTokenCount")
    # Some count reasoning beside the output. Their total shows it, or its being the larger of the two.
    if (reasoning := first("reasoning_tokens")) > output:
        output += reasoning
    if prompt:
        output = max(output, first("total_tokens") - prompt)
    return Counts(
        prompt,
        output,
        read or first("prompt_cache_hit_tokens", "cached_tokens", "cachedContentTokenCount"),
        written or first("cache_write_tokens"),
        _charged(top),
    )


def _charged(usage: Mapping[str, Any]) -> float | None:
    usd = _amount(usage.get("cost")) or _amount(usage.get("cost_in_usd_ticks")) / _TICKS_A_DOLLAR
    if usage.get("is_byok"):  # OpenRouter's figure is then only its fee
        usd += _amount(member(usage, "cost_details").get("upstream_inference_cost"))
    return usd or None


def member(value: object, name: str) -> dict[str, Any]:
    found = value.get(name) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def _amount(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0
    return number if math.isfinite(number) and number > 0 else 0
