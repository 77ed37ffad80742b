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
from hive.models.errors import BlankReply, ContextOverflow, ProviderError, Refused
from hive.models.usage import member
from hive.settings.endpoint import Endpoint
from hive.settings.secrets import MIN_LENGTH, redact
from hive.text import one_line


class Kind(Enum):
    KEY = auto()
    CREDIT = auto()
    FORBIDDEN = auto()
    REFUSED = auto()
    NOT_FOUND = auto()
    OVERFLOW = auto()
    REJECTED = auto()
    RATE_LIMIT = auto()
    OVERLOAD = auto()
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
    r"|sequence length is greater than|greater than the context length|context length of only|n_keep\b"
    r"|context size has been exceeded|exceeds the maximum number of tokens|request too large for"
    r"|max_new_tokens`? must be|reduce the length of the messages",
    re.I,
)
_CONTEXT_SIZE = re.compile(
    r"(?:n_ctx\W+|context (?:length|size|window) (?:is |of |\()(?:only )?"
    r"|length is greater than |model length of |tokens > |tokens allowed \(|\(TPM\): Limit "
    r"|max_new_tokens`? must be <= )(\d[\d,]{2,10})",
    re.I,
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credit)|exceeded your current quota|credit balance"
    r"|(budget|key|spending) limit|openrouter_\w*(budget|key_limit)|used all available credits",
    re.I,
)
_PASSING_QUOTA = re.compile(r"PerMinute|retryDelay|retry in \d", re.I)
_LASTING_QUOTA = re.compile(r"PerDay|limit: 0\b|per day \(", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|(incorrect|pass a valid) API key", re.I)
_ABOUT_THE_KEY = re.compile(r"api.?key|token|credential|authenticat|signature", re.I)
_FILTERED = re.compile(r"content_filter|content.policy|usage policy|flagged|moderation|cyber_policy", re.I)
_OVERLOADED = re.compile(r"overloaded|high demand|over capacity|resource (has been )?exhausted\b", re.I)
_ALLOWANCE = re.compile(r"max(imum)?[_ ]?(\w+[_ ]?)?tokens", re.I)
_NO_MODEL = re.compile(r"model_not_found|model not exist|not a valid model|(unknown|invalid) model", re.I)
_STATUS_OF_ERROR_TYPE = {
    "authentication_error": 401,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "throttlingException": 429,
    "validationException": 400,
}
# Features that a request can do without, and how servers word their refusal.
_REFUSALS = {
    "tools": r"not support (tool|function)|support tool use|enable-auto-tool-choice"
    r"|\btools?\b.{0,40}(not supported|unsupported|requires --jinja)"
    r"|(unsupported|unrecognized).{0,40}\btools\b",
    "schema": r"response_format|json_schema|json_object|text\.format|output_config(?!\.effort)"
    r"|structured output|grammar",
    "temperature": r"temperature",
    "max_tokens": r"max_tokens.{0,40}not supported",
    "stream_options": r"stream_options",
    "stream": r"\bstream(ing)?\b.{0,40}(not supported|unsupported)|(not support|verified to|unsupported.{0,20})"
    r" ?.?stream(ing)?\b",
    "cache": r"cache_control|prompt_cache|prompt caching",
    "effort": r"effort|thinking\.type|adaptive|not support thinking|thinking.(level|budget)",
    "reasoning": r"encrypted.content is not supported|reasoning\.encrypted_content"
    r"|\breasoning(_content|_details)?['\"].{0,60}(unsupported|not permitted)"
    r"|reasoning_content.{0,60}(unsupported|not permitted)",
    "signature": r"encrypted.content|`?thinking`? (or|block)|thought.signature",
    "chat": r"/v1/responses|use the responses api",
}


def read_fault(status: int, body: object, headers: Mapping[str, str] | None = None) -> Fault:
    """Classify an error response. Inside a 200, the error's own code stands for the status."""
    body = body[0] if isinstance(body, list) and body else body  # as Gemini sends it
    error = body.get("error") or body if isinstance(body, dict) else body
    detail = whole = str(error or "")
    if isinstance(error, dict):
        whole = json.dumps(error, ensure_ascii=False)
        detail = str(error.get("message") or error.get("detail") or error.get("Message") or "")
        if status == 200:
            code = error.get("code") or error.get("type")
            status = code if isinstance(code, int) else _STATUS_OF_ERROR_TYPE.get(str(code), 500)
        if "n_ctx" in error:
            detail += f" (n_ctx: {error['n_ctx']})"
        if raw := member(error, "metadata").get("raw"):  # what OpenRouter was told
            detail += f": {raw}"
    detail = f"HTTP {status}: {detail}" if detail.strip() else f"HTTP {status}"
    wait = _retry_after(headers or {})
    if wait is None and (said := re.search(r'(?:retryDelay": "|retry in )(\d+(?:\.\d+)?)s', whole)):
        wait = float(said[1])
    return Fault(_kind(status, whole[:10_000], wait is not None), detail[:10_000], wait)


def _kind(status: int, text: str, names_a_wait: bool) -> Kind:
    if status == 429 and _LASTING_QUOTA.search(text):
        return Kind.CREDIT
    if (status == 402 and names_a_wait) or (status == 429 and _PASSING_QUOTA.search(text)):
        return Kind.RATE_LIMIT
    if status == 402 or _NO_CREDIT.search(text):
        return Kind.CREDIT
    if status == 401 or _BAD_KEY.search(text):
        return Kind.KEY
    if status in (400, 403, 500) and _FILTERED.search(text):
        return Kind.REFUSED
    if status == 403:
        return Kind.KEY if _ABOUT_THE_KEY.search(text) or not text.strip() else Kind.FORBIDDEN
    if status == 529 or ((status in (200, 429) or status >= 500) and _OVERLOADED.search(text)):
        return Kind.OVERLOAD
    if status == 429 and "request too large" not in text.lower():
        return Kind.RATE_LIMIT
    if status == 413 or _OVERFLOW.search(text):
        return Kind.OVERFLOW
    if status in (404, 405) or _NO_MODEL.search(text):
        return Kind.NOT_FOUND
    # Groq's word for a call that its model garbled, which another sample may not.
    may_pass = status in (200, 408, 409) or status >= 500 or "tool_use_failed" in text
    return Kind.OUTAGE if may_pass else Kind.REJECTED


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


def counts_the_allowance(fault: Fault) -> bool:
    """Whether an overflow is of the prompt and the reply's cap together, so that a lower cap may fit."""
    said = re.search(r"in the (completion|output)|output tokens|max_\w*tokens|\(TPM\)", fault.detail)
    return fault.kind is Kind.OVERFLOW and bool(said)


def revealed_output_limit(fault: Fault, asked: int) -> int | None:
    """The most output tokens that a server allows, or that the credit covers, when it has refused more."""
    if fault.kind not in (Kind.REJECTED, Kind.CREDIT) or not _ALLOWANCE.search(fault.detail):
        return None
    numbers = map(int, re.findall(r"(?<![\w-])\d{4,6}\b", fault.detail))
    limit = max((number for number in numbers if number < asked), default=None)
    return limit and limit - ("exclusive" in fault.detail)


def explain(fault: Fault, endpoint: Endpoint, tries: int) -> ProviderError:
    detail = fault.detail.replace(key, "[key]") if (key := (endpoint.api_key or "").strip()) else fault.detail
    detail = redact(detail, (value.split()[-1] for _, value in endpoint.headers if len(value) >= MIN_LENGTH))
    message = _cause_and_remedy(fault, endpoint, tries)
    if detail:
        message += f" ({one_line(detail, 300)})"
    if fault.kind is Kind.OVERFLOW:
        return ContextOverflow(message, revealed_context(fault))
    return {Kind.BLANK: BlankReply, Kind.REFUSED: Refused}.get(fault.kind, ProviderError)(message)


def _cause_and_remedy(fault: Fault, endpoint: Endpoint, tries: int) -> str:
    server, model = address_of(endpoint), endpoint.model
    setting = endpoint.key_setting or "model.api_key_env"
    match fault.kind:
        case Kind.KEY if endpoint.api_key:
            return tr("{server} refused the API key. Check {setting}.", server=server, setting=setting)
        case Kind.KEY if endpoint.provider in ("bedrock", "vertex"):
            return tr(
                "{server} needs valid credentials. Sign in with `{command}`, or set {setting}.",
                server=server,
                command="aws sso login"
                if endpoint.provider == "bedrock"
                else "gcloud auth application-default login",
                setting=setting,
            )
        case Kind.FORBIDDEN:
            return tr(
                "{server} does not allow this request. Check that your account and {setting} may use {model}.",
                server=server,
                setting=setting,
                model=model,
            )
        case Kind.REFUSED:
            return tr(
                "{server} refused the request for its content. Reword it, or choose another model.",
                server=server,
            )
        case Kind.OVERLOAD:
            return tr(
                "{server} is still overloaded after {tries} tries. Try again later, or choose another model.",
                server=server,
                tries=tries,
            )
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
                "Cannot reach {server}. Check the address, the network, any proxy, and that the server is running.",
                server=server,
            )
        case Kind.STALLED:
            return tr(
                "{server} did not finish a reply in time. "
                "Try again later, or raise requests.silence_seconds and requests.deadline_seconds "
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
                "Lower model.reasoning_effort, or raise model.max_tokens or the budget.",
                model=model,
            )
        case Kind.OUTAGE | Kind.BROKEN:
            return tr(
                "{server} gave no usable reply in {tries} tries. Try again later, or choose another model.",
                server=server,
                tries=tries,
            )
