"""Dollars for tokens, from the price list that ships inside genai-prices."""

import re
import threading
from typing import Any

from hive.models.backend import Counts
from hive.models.dialects import dialect_of, is_local
from hive.settings.endpoint import Endpoint

# A server on this machine may be a gateway to one of these. A name with a tag is Ollama's own copy.
_HOSTED_NAME = re.compile(r"(claude|deepseek|gemini|gpt|grok|o\d)[^:]*", re.I)
_lookup = threading.Lock()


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
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=counts.input,
            output_tokens=counts.output,
            cache_read_tokens=counts.cache_read,
            cache_write_tokens=counts.cache_write,
        )
        # A seller that the list knows has its own prices. Any other is taken to charge the maker's.
        for seller in (dialect.base_url,) if dialect.hosted else (endpoint.base_url, None):
            try:
                return calc_price(usage, endpoint.model, provider_api_url=seller)
            except LookupError:
                continue
    return None
