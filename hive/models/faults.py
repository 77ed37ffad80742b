"""Why a try failed, read from whatever the server said, and what to tell the user about it."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from hive.i18n import tr
from hive.models.dialects import address_of
from hive.models.errors import BlankReply, ContextOverflow, ProviderError
from hive.settings.endpoint import Endpoint
from hive.text import one_line


class Kind(Enum):
    KEY = auto()
    CREDIT = auto()
    NOT_FOUND = auto()
    OVERFLOW = auto()
    REJECTED = auto()
    RATE_LIMIT = auto()
    OUTAGE = auto()
    UNREACHABLE = auto()
    BROKEN = auto()
    STALLED = auto()
    BLANK = auto()
    ALL_REASONING = auto()


class Fault(Exception):
    def __init__(self, kind: Kind, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(kind.name)
        self.kind = kind
        self.detail = detail
        self.retry_after = retry_after


_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|(prompt|input) is too long"
    r"|exceeds? (the )?(available |model's |maximum )?context|maximum model length"
    r"|sequence length is greater than",
    re.I,
)
_CONTEXT_SIZE = re.compile(
    r"(?:n_ctx\W+|context (?:length|size|window) (?:is |of |\()(?:only )?"
    r"|length is greater than |model length of |tokens > )(\d[\d,]{2,10})",
    re.I,
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credit)|exceeded your current quota|credit balance", re.I
)
_NO_MODEL = re.compile(r"model_not_found|model not exist|not a valid model|(unknown|invalid) model", re.I)
_STATUS_OF_ERROR_TYPE = {
    "authentication_error": 401,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
# Features that a request can do without, and how servers word their refusal.
_REFUSALS = {
    "tools": r"not support (tool|function)|support tool use|enable-auto-tool-choice"
    r"|\btools?\b.{0,40}(not supported|unsupported|requires --jinja)"
    r"|(unsupported|unrecognized).{0,40}\btools\b",
    "schema": r"response_format|json_schema|json_object|text\.format|output_config|structured output|grammar",
    "temperature": r"temperature",
    "max_tokens": r"max_tokens.{0,40}not supported",
    "stream_options": r"stream_options",
    "reasoning": r"encrypted.content|`?thinking`? (or|block)"
    r"|reasoning_content.{0,60}(unsupported|not permitted)",
}


def read_fault(status: int, body: object, headers: Mapping[str, str] | None = None) -> Fault:
    """Classify an error response. Inside a 200, the error's own code stands for the status."""
    error = body.get("error") or body if isinstance(body, dict) else body
    detail = whole = str(error or "")
    if isinstance(error, dict):
        whole = json.dumps(error, ensure_ascii=False)
        detail = str(error.get("message") or error.get("detail") or "")
        if status == 200:
            code = error.get("code") or error.get("type")
            status = code if isinstance(code, int) else _STATUS_OF_ERROR_TYPE.get(str(code), 500)
        if "n_ctx" in error:
            detail += f" (n_ctx: {error['n_ctx']})"
    detail = f"HTTP {status}: {detail}" if detail.strip() else f"HTTP {status}"
    return Fault(_kind(status, whole[:10_000]), detail[:10_000], _retry_after(headers or {}))


def _kind(status: int, text: str) -> Kind:
    if status == 402 or _NO_CREDIT.search(text):
        return Kind.CREDIT
    if status in (401, 403):
        return Kind.KEY
    if status == 429:
        return Kind.RATE_LIMIT
    if status == 413 or _OVERFLOW.search(text):
        return Kind.OVERFLOW
    if status in (404, 405) or _NO_MODEL.search(text):
        return Kind.NOT_FOUND
    return Kind.OUTAGE if status in (200, 408, 409) or status >= 500 else Kind.REJECTED


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def refused_features(fault: Fault) -> set[str]:
    if fault.kind not in (Kind.REJECTED, Kind.NOT_FOUND, Kind.OUTAGE):
        return set()
    return {feature for feature, wording in _REFUSALS.items() if re.search(wording, fault.detail, re.I)}


def revealed_context(fault: Fault) -> int | None:
    found = _CONTEXT_SIZE.search(fault.detail) if fault.kind is Kind.OVERFLOW else None
    return int(found[1].replace(",", "")) or None if found else None


def revealed_output_limit(fault: Fault, asked: int) -> int | None:
    """The most output tokens that a server allows, when it has refused a higher number."""
    if fault.kind is not Kind.REJECTED or not re.search(r"max_(\w+_)?tokens", fault.detail):
        return None
    numbers = map(int, re.findall(r"(?<![\w-])\d{4,6}\b", fault.detail))
    return max((number for number in numbers if number < asked), default=None)


def explain(fault: Fault, endpoint: Endpoint, tries: int) -> ProviderError:
    detail = fault.detail.replace(key, "[key]") if (key := (endpoint.api_key or "").strip()) else fault.detail
    message = _cause_and_remedy(fault, endpoint, tries)
    if detail:
        message += f" ({one_line(detail, 300)})"
    if fault.kind is Kind.OVERFLOW:
        return ContextOverflow(message, revealed_context(fault))
    return BlankReply(message) if fault.kind is Kind.BLANK else ProviderError(message)


def _cause_and_remedy(fault: Fault, endpoint: Endpoint, tries: int) -> str:
    server, model = address_of(endpoint), endpoint.model
    setting = endpoint.key_setting or "model.api_key_env"
    match fault.kind:
        case Kind.KEY if endpoint.api_key:
            return tr("{server} refused the API key. Check {setting}.", server=server, setting=setting)
        case Kind.KEY:
            return tr("{server} needs an API key. Set {setting}.", server=server, setting=setting)
        case Kind.CREDIT:
            return tr(
                "The account at {server} has no credit or quota left. Add some, or choose another model.",
                server=server,
            )
        case Kind.NOT_FOUND:
            return tr(
                "{server} does not serve the model {model}. "
                "Check its name and the base URL, which often ends in /v1.",
                server=server,
                model=model,
            )
        case Kind.OVERFLOW:
            return tr(
                "The prompt is too long for {model}. Give the model a larger context, or choose another.",
                model=model,
            )
        case Kind.REJECTED:
            return tr(
                "{server} rejected the request. Check the settings of {model}, or choose another model.",
                server=server,
                model=model,
            )
        case Kind.RATE_LIMIT:
            return tr(
                "{server} is still limiting requests. "
                "Try again later, or lower orchestrator.parallel_workers.",
                server=server,
            )
        case Kind.UNREACHABLE:
            return tr(
                "Cannot reach {server}. Check the address, the network, and that the server is running.",
                server=server,
            )
        case Kind.STALLED:
            return tr(
                "{server} did not finish a reply in time. "
                "Try again later, or raise requests.deadline_seconds "
                "(requests.local_deadline_seconds for a model on this machine).",
                server=server,
            )
        case Kind.BLANK:
            return tr(
                "{model} gave only empty replies in {tries} tries. Try again, or choose another model.",
                model=model,
                tries=tries,
            )
        case Kind.ALL_REASONING:
            return tr(
                "{model} spent all its output tokens on reasoning and gave no answer. "
                "Raise model.max_tokens or the budget, or choose another model.",
                model=model,
            )
        case Kind.OUTAGE | Kind.BROKEN:
            return tr(
                "{server} gave no usable reply in {tries} tries. Try again later, or choose another model.",
                server=server,
                tries=tries,
            )
