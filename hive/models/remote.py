"""One try against a server, through its provider's SDK."""

import json
import ssl
import string
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from hive.i18n import tr
from hive.models.backend import Answer, Try
from hive.models.dialects import base_url_of, dialect_of, is_local
from hive.models.discovery import discover
from hive.models.faults import Fault, Kind, read_fault
from hive.models.types import Capabilities, OnText
from hive.models.watchdog import Watchdog
from hive.models.wires import Json, WireFormat, chat, messages, responses
from hive.settings.endpoint import Endpoint

_WIRES: dict[str, WireFormat] = {"chat": chat, "responses": responses, "messages": messages}
_TIMEOUT = httpx2.Timeout(None, connect=10)  # the watchdog limits the rest
_PLAIN_HEADERS = ("accept", "anthropic-version", "connection", "content-", "host", "user-agent")
_importing = threading.Lock()


class Remote:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._dialect = dialect_of(endpoint)
        self._wire = _WIRES[endpoint.wire]
        self._url = base_url_of(endpoint)
        self._key = (endpoint.api_key or "").strip()

    def discover(self) -> Capabilities | None:
        if not self._key_is_sendable():
            return None
        with httpx2.Client(headers=self._credentials(), **self._http_options()) as http:
            return discover(http, self._url, self._endpoint.model)

    async def send(self, attempt: Try, on_text: OnText | None) -> Answer:
        if not self._key_is_sendable():
            raise Fault(Kind.KEY, tr("The key holds a character that no key has."))
        if not self._key and self._url == self._dialect.base_url:
            raise Fault(Kind.KEY)
        sdk = load_sdk(self._endpoint)
        watchdog = Watchdog(attempt, streamed=on_text is not None)
        try:
            async with watchdog.limit:
                body = await self._exchange(sdk, attempt, on_text, watchdog)
        except TimeoutError:
            if not watchdog.limit.expired():
                raise
            raise Fault(Kind.STALLED) from None
        except sdk.APIStatusError as error:
            raise read_fault(error.status_code, error.body, error.response.headers) from None
        except sdk.APIConnectionError as error:
            raise _connection_fault(error.__cause__ or error) from None
        except sdk.APIError as error:
            raise read_fault(200, error.body) from None
        except (httpx2.HTTPError, json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise _connection_fault(error) from None
        with _malformed_is_a_fault():
            if body.get("error"):
                raise read_fault(200, body)
            return self._wire.decode(body, attempt.request, self._dialect)

    async def _exchange(self, sdk: Any, attempt: Try, on_text: OnText | None, watchdog: Watchdog) -> Any:
        streamed = on_text is not None
        body = self._wire.encode(attempt.request, self._dialect, attempt.refused, streamed)
        body |= {"model": self._endpoint.model} | ({"stream": True} if streamed else {})
        # A client belongs to one event loop, and callers bring their own: so each try has a client.
        async with self._client(sdk, attempt.request.headers, watchdog) as client:
            response = await client.post(
                self._wire.PATH,
                cast_to=object,
                content=json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(
                    "utf-8", "replace"
                ),
                stream=streamed,
                stream_cls=sdk.AsyncStream[object],
            )
            if on_text is None:
                return response
            events: list[Json] = []
            async with response:
                async for event in response:
                    watchdog.saw_event()
                    events.append(event)
                    with _malformed_is_a_fault():
                        text = self._wire.text_in(event)
                    if text:
                        on_text(text)
        with _malformed_is_a_fault():
            return self._wire.assemble(events)

    def _client(self, sdk: Any, headers: dict[str, str], watchdog: Watchdog) -> Any:
        async def set_headers(request: httpx2.Request) -> None:
            # An SDK adds credentials and account names from the environment, which only its maker may see.
            if self._endpoint.provider != sdk.__name__:
                for name in list(request.headers):
                    from_url = name == "authorization" and urlsplit(self._url).username
                    if not (name.startswith(_PLAIN_HEADERS) or from_url):
                        del request.headers[name]
            request.headers.update(
                {quote(name, safe=""): _header_value(text) for name, text in headers.items()}
            )
            # The watchdog tells keep-alives from content, which it cannot do once they are compressed.
            request.headers.update({"Accept-Encoding": "identity", "Content-Type": "application/json"})
            request.headers.update(self._credentials())

        hooks: dict[str, list[Any]] = {"request": [set_headers], "response": [watchdog.watch]}
        anthropic = self._wire is messages
        return (sdk.AsyncAnthropic if anthropic else sdk.AsyncOpenAI)(
            api_key=self._key or "none",  # given none, an SDK would look for one
            base_url=self._url.removesuffix("/v1") if anthropic else self._url,
            max_retries=0,
            timeout=_TIMEOUT,
            http_client=httpx2.AsyncClient(event_hooks=hooks, **self._http_options()),
        )

    def _http_options(self) -> dict[str, Any]:
        return {"verify": _tls(self._url.startswith("http:")), "trust_env": not is_local(self._endpoint)}

    def _credentials(self) -> dict[str, str]:
        if not self._key:
            return {}
        return (
            {"X-Api-Key": self._key} if self._wire is messages else {"Authorization": f"Bearer {self._key}"}
        )

    def _key_is_sendable(self) -> bool:
        return self._key.isascii() and self._key.isprintable()


def load_sdk(endpoint: Endpoint) -> Any:
    with _importing:  # threads that import one large package together can deadlock
        return import_module("anthropic" if _WIRES[endpoint.wire] is messages else "openai")


@cache
def _tls(unused: bool) -> ssl.SSLContext:
    """Loading the trusted certificates is slow, so it is done once, and not at all for plain HTTP."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if unused else httpx2.create_ssl_context()


def _header_value(text: str) -> str:
    return quote(text[:200].strip(), safe=string.punctuation + " ", errors="replace")


def _connection_fault(error: BaseException) -> Fault:
    if isinstance(error, Fault):
        return error
    never_sent = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol)
    if isinstance(error, never_sent):
        return Fault(Kind.UNREACHABLE, str(error) or type(error).__name__)
    return Fault(Kind.BROKEN, str(error) if isinstance(error, httpx2.HTTPError) else _unreadable())


@contextmanager
def _malformed_is_a_fault() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise Fault(Kind.BROKEN, _unreadable()) from None


def _unreadable() -> str:
    return tr("The response was cut short, or is not a model's reply.")
