"""How providers differ within a wire format."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from hive.settings.clouds import is_azure, is_openai
from hive.settings.endpoint import Endpoint
from hive.settings.schema import PROVIDERS

_REASONERS = re.compile(
    r"claude|deepseek-(?!chat|coder)|gemini|gpt-([5-9]|oss)|\bo\d|grok|qwen3|qwq|glm|kimi|minimax|magistral|think|reason",
    re.I,
)


@dataclass(frozen=True)
class Dialect:
    name: str = ""  # empty for a server that the user runs or names
    seller: str = ""  # as the price list knows it
    context_tokens: int = 128_000  # for a model that the price list does not know
    max_tokens_field: str = "max_tokens"  # in Chat Completions
    schema: Literal["plain", "strict", "json_object"] = "plain"
    effort: Literal["plain", "switched", "nested"] = "plain"  # in Chat Completions
    cache: Literal["automatic", "keyed", "marked"] = "automatic"
    reasoning_on_every_turn: bool = False
    signed_calls: bool = False
    counts_unasked: bool = False  # a stream ends with its usage, and stream_options is refused

    @property
    def hosted(self) -> bool:
        return bool(self.name)

    @property
    def base_url(self) -> str:
        return PROVIDERS[self.name].base_url or "" if self.name else ""


_DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("anthropic", "anthropic", 200_000),
        Dialect("azure", "azure", max_tokens_field="max_completion_tokens", schema="strict", cache="keyed"),
        Dialect("bedrock", "aws", 200_000),
        Dialect(
            "deepseek", "deepseek", schema="json_object", effort="switched", reasoning_on_every_turn=True
        ),
        Dialect("gemini", "google", signed_calls=True),
        Dialect("groq", "groq", max_tokens_field="max_completion_tokens"),
        Dialect("mistral", "mistral", counts_unasked=True),
        Dialect("openai", "openai", max_tokens_field="max_completion_tokens", schema="strict", cache="keyed"),
        Dialect("openrouter", "openrouter", schema="strict", effort="nested", cache="marked"),
        Dialect("together", "together"),
        Dialect("vertex", "google", signed_calls=True),
        Dialect("xai", "x-ai"),
    )
}


def dialect_of(endpoint: Endpoint) -> Dialect:
    """A provider's rules also hold when it is reached as a custom URL."""
    url = endpoint.base_url
    by_host = (name for name, each in _DIALECTS.items() if url and _host(each.base_url) == _host(url))
    name = "openai" if is_openai(url) else "azure" if is_azure(url) else next(by_host, "")
    return _DIALECTS.get(endpoint.provider) or _DIALECTS.get(name, Dialect())


def is_known_to_reason(endpoint: Endpoint) -> bool:
    if endpoint.reasoning_effort:
        return endpoint.reasoning_effort != "none"
    return endpoint.provider != "embedded" and bool(_REASONERS.search(endpoint.model))


def ignores_temperature(endpoint: Endpoint) -> bool:
    """The version of Messages that the SDK speaks has none, and DeepSeek heeds it only when it does not think."""
    thinks = dialect_of(endpoint).name == "deepseek" and is_known_to_reason(endpoint)
    return thinks or endpoint.wire == "messages"


def base_url_of(endpoint: Endpoint) -> str:
    """Without its query, so that a path can follow."""
    return (endpoint.base_url or dialect_of(endpoint).base_url).partition("?")[0].rstrip("/")


def query_of(endpoint: Endpoint) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(endpoint.base_url).query))


def address_of(endpoint: Endpoint) -> str:
    """The server as messages name it, without any password or query that its URL holds."""
    if endpoint.provider == "embedded":
        return endpoint.model
    url = urlsplit(base_url_of(endpoint))
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def is_local(endpoint: Endpoint) -> bool:
    host = _host(endpoint.base_url)
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host == "localhost" or endpoint.provider == "embedded"


def _host(url: str) -> str:
    return urlsplit(url).hostname or ""
