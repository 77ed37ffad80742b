"""Dollars for tokens, from the price list that ships inside genai-prices."""

import re
import threading
from typing import Any

from hive.models.backend import Counts
from hive.models.dialects import dialect_of, is_local
from hive.models.types import Usage
from hive.settings.endpoint import Endpoint

# A server on this machine may be a gateway to one of these. A name with a tag is Ollama's own copy.
_HOSTED_NAME = re.compile(r"(claude|deepseek|gemini|gpt|grok|o\d)[^:]*", re.I)
_lookup = threading.Lock()


def usage(endpoint: Endpoint, counts: Counts) -> Usage:
    """What a call cost: the provider's own figure, or else the list's."""
    cache_read = min(counts.cache_read, counts.input)
    cache_write = min(counts.cache_write, counts.input - cache_read)
    usd = counts.usd or dollars(endpoint, Counts(counts.input, counts.output, cache_read, cache_write))
    unpriced = counts.input + counts.output if usd is None else 0
    return Usage(counts.input, counts.output, cache_read, usd or 0.0, unpriced)


def worst_case(endpoint: Endpoint, input_tokens: int, output_tokens: int) -> float | None:
    """Writing a prompt to the cache can cost more than reading it afresh."""
    prices = (dollars(endpoint, Counts(input_tokens, output_tokens, 0, each)) for each in (0, input_tokens))
    return max((price for price in prices if price is not None), default=None)


def dollars(endpoint: Endpoint, counts: Counts) -> float | None:
    calculation = _calculate(endpoint, counts)
    return float(calculation.total_price) if calculation else None


def listed_context(endpoint: Endpoint) -> int | None:
    calculation = _calculate(endpoint, Counts())
    return calculation.model.context_window if calculation else None


def _calculate(endpoint: Endpoint, counts: Counts) -> Any:
    dialect = dialect_of(endpoint)
    if is_local(endpoint) and not dialect.hosted and not _HOSTED_NAME.fullmatch(endpoint.model):
        return None
    with _lookup:
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=counts.input,
            output_tokens=counts.output,
            cache_read_tokens=counts.cache_read,
            cache_write_tokens=counts.cache_write,
        )
        # A seller that the list knows has its own prices. Any other is taken to charge the maker's.
        sellers: list[Any] = [{"provider_api_url": endpoint.base_url}, {}]
        model = endpoint.model.removeprefix("google/") if dialect.name == "vertex" else endpoint.model
        for seller in [{"provider_id": dialect.seller}] if dialect.hosted else sellers:
            try:
                return genai_prices.calc_price(tokens, model, **seller)
            except LookupError:
                continue
    return None
