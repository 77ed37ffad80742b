"""The SDK's client for an endpoint. A client belongs to one event loop, so each try has its own."""

import asyncio
import threading
from functools import cache
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import httpx2

from hive.models.dialects import base_url_of, query_of
from hive.models.faults import Fault, Kind
from hive.models.transport import TIMEOUT, headers_for
from hive.settings.endpoint import Endpoint
from hive.settings.install import require_extra

_PLAIN_HEADERS = ("accept", "anthropic-version", "connection", "content-", "host", "user-agent")
_SIGN_IN_LIBRARIES = ("botocore", "google")
_importing = threading.Lock()


def load_sdk(endpoint: Endpoint) -> Any:
    """Raises UsageError if the provider needs an extra that is not installed."""
    with _importing:  # threads that import one large package together can deadlock
        if endpoint.provider == "bedrock":
            require_extra("bedrock", "boto3")
        if endpoint.provider == "vertex" and not endpoint.api_key:
            require_extra("vertex", "google.auth.transport.requests")
        return import_module("anthropic" if endpoint.wire == "messages" else "openai")


async def open_client(sdk: Any, endpoint: Endpoint, headers: dict[str, str], http: httpx2.AsyncClient) -> Any:
    key, url = (endpoint.api_key or "").strip(), base_url_of(endpoint)
    query = query_of(endpoint)
    options = {"max_retries": 0, "timeout": TIMEOUT, "http_client": http, "default_query": query}
    if endpoint.provider == "bedrock" and endpoint.wire == "messages":
        # Its headers are signed, so they cannot be changed afterwards.
        headers = headers | dict(endpoint.headers)
        return sdk.AsyncAnthropicBedrock(
            api_key=key or None, aws_region=endpoint.region, base_url=url, default_headers=headers, **options
        )
    if endpoint.provider == "vertex":
        key = key or await asyncio.to_thread(_google_token)
        headers = {"authorization": f"Bearer {key}"} | headers | {n.lower(): v for n, v in endpoint.headers}
    else:
        headers = headers | headers_for(endpoint, endpoint.wire)

    async def set_headers(request: httpx2.Request) -> None:
        # An SDK adds credentials and account names from the environment, which only its maker may see.
        if endpoint.provider != sdk.__name__:
            for name in list(request.headers):
                from_url = name == "authorization" and urlsplit(url).username
                if not (name.startswith(_PLAIN_HEADERS) or from_url):
                    del request.headers[name]
        request.headers.update(headers)

    http.event_hooks["request"].append(set_headers)
    if endpoint.provider == "vertex" and endpoint.wire == "messages":
        return sdk.AsyncAnthropicVertex(
            access_token=key, region=endpoint.region, project_id=endpoint.project, base_url=url, **options
        )
    options["api_key"] = key or "none"  # given none, an SDK would look for one
    if endpoint.wire == "messages":
        return sdk.AsyncAnthropic(base_url=url.removesuffix("/v1"), **options)
    if endpoint.provider == "azure" and "api-version" in query:
        return sdk.AsyncAzureOpenAI(base_url=url, api_version=query["api-version"], **options)
    return sdk.AsyncOpenAI(base_url=url, **options)


def sign_in_fault(error: BaseException) -> Fault | None:
    """If a cloud's own library found no credentials, or could not renew them."""
    is_theirs = type(error).__module__.partition(".")[0] in _SIGN_IN_LIBRARIES
    if "eventstream" in type(error).__module__:
        return Fault(Kind.BROKEN, type(error).__name__)
    return Fault(Kind.KEY, type(error).__name__) if is_theirs or "credentials" in str(error) else None


def _google_token() -> str:
    credentials = _google_credentials()
    if not credentials.valid:
        credentials.refresh(import_module("google.auth.transport.requests").Request())
    return str(credentials.token)


@cache
def _google_credentials() -> Any:
    """Kept, as a client of its own for each try would otherwise sign in each time."""
    return import_module("google.auth").default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
