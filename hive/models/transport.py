"""What every HTTP request to a provider needs: its key, its proxy and the trusted certificates."""

import ssl
from functools import cache
from typing import Any, TypeVar

import httpx2
from socksio import SOCKSError

from hive.i18n import tr
from hive.models.dialects import base_url_of, dialect_of, is_local
from hive.models.errors import ProviderError
from hive.settings.endpoint import Endpoint

Client = TypeVar("Client", httpx2.Client, httpx2.AsyncClient)

TIMEOUT = httpx2.Timeout(None, connect=10)  # the caller limits the rest
NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    SOCKSError,
)


def http_client(kind: type[Client], endpoint: Endpoint, **options: Any) -> Client:
    try:
        return kind(
            verify=_tls(base_url_of(endpoint).lower().startswith("http:")),
            proxy=endpoint.proxy or None,
            trust_env=not (endpoint.proxy or is_local(endpoint)),
            timeout=TIMEOUT,
            **options,
        )
    except (ValueError, httpx2.InvalidURL):  # whose text may hold the proxy's password
        raise ProviderError(
            tr(
                "The proxy's URL cannot be used. Check model.proxy, ALL_PROXY and HTTPS_PROXY: "
                "it must start with http://, https://, socks5:// or socks5h://"
            )
        ) from None


def headers_for(endpoint: Endpoint, wire: str) -> dict[str, str]:
    """The key as the server takes it, and the user's own headers, which win."""
    key = (endpoint.api_key or "").strip()
    name = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(wire)
    if dialect_of(endpoint).name == "azure" and not key.startswith("eyJ"):  # which would be an Entra token
        name = "api-key"
    credentials = {name: key} if name else {"authorization": f"Bearer {key}"}
    return (credentials if key else {}) | {name.lower(): value for name, value in endpoint.headers}


@cache
def _tls(unused: bool) -> ssl.SSLContext:
    """Loading the trusted certificates is slow, so it is done once, and not at all for plain HTTP."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if unused else httpx2.create_ssl_context()
