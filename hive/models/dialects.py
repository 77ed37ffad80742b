"""How providers differ within a wire format."""

from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from hive.settings.endpoint import Endpoint


@dataclass(frozen=True)
class Dialect:
    base_url: str = ""  # empty for a server that the user runs or names
    context_tokens: int = 0  # for a model that the price list does not know
    max_tokens_field: str = "max_tokens"  # in Chat Completions
    schema: Literal["plain", "strict", "json_object"] = "plain"
    reasoning_on_every_turn: bool = False

    @property
    def hosted(self) -> bool:
        return bool(self.base_url)


_DIALECTS = {
    "anthropic": Dialect("https://api.anthropic.com", 200_000),
    "deepseek": Dialect(
        "https://api.deepseek.com", 128_000, schema="json_object", reasoning_on_every_turn=True
    ),
    "openai": Dialect("https://api.openai.com/v1", 128_000, "max_completion_tokens", "strict"),
    "openrouter": Dialect("https://openrouter.ai/api/v1", 128_000, schema="strict"),
}


def dialect_of(endpoint: Endpoint) -> Dialect:
    """A provider's rules also hold when it is reached as a custom URL."""
    by_host = (each for each in _DIALECTS.values() if _host(each.base_url) == _host(endpoint.base_url))
    return _DIALECTS.get(endpoint.provider) or next(by_host, Dialect())


def base_url_of(endpoint: Endpoint) -> str:
    return (endpoint.base_url or dialect_of(endpoint).base_url).rstrip("/")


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
