"""One try against a server, through its provider's SDK."""

import json
import re
import string
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import httpx2

from hive.errors import HiveError
from hive.i18n import tr
from hive.models.backend import Answer, OnPiece, Try
from hive.models.clients import load_sdk, open_client, sign_in_fault
from hive.models.dialects import base_url_of, dialect_of
from hive.models.discovery import discover
from hive.models.faults import Fault, Kind, read_fault
from hive.models.transport import NEVER_SENT, headers_for, http_client
from hive.models.types import Capabilities
from hive.models.watchdog import Watchdog
from hive.models.wires import Json, WireFormat, chat, messages, responses
from hive.settings.endpoint import Endpoint

_WIRES: dict[str, WireFormat] = {"chat": chat, "responses": responses, "messages": messages}
_EVENT = re.compile(rb"\s*(data|event|):")


class Remote:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._dialect = dialect_of(endpoint)
        self._url = base_url_of(endpoint)
        self._key = (endpoint.api_key or "").strip()

    def discover(self) -> Capabilities | None:
        if not self._key_is_sendable():
            return None
        headers = headers_for(self._endpoint, self._endpoint.wire)
        with http_client(httpx2.Client, self._endpoint, headers=headers) as http:
            return discover(http, self._url, self._endpoint.model)

    async def send(self, attempt: Try, on_piece: OnPiece) -> Answer:
        if not self._key_is_sendable():
            raise Fault(Kind.KEY, tr("The key holds a character that no key has."))
        if not self._key and self._url == self._dialect.base_url:
            raise Fault(Kind.KEY)
        sdk = load_sdk(self._endpoint)
        watchdog = Watchdog(attempt)
        try:
            async with watchdog.limit:
                body = await self._exchange(sdk, attempt, on_piece, watchdog)
        except TimeoutError:
            if not watchdog.limit.expired():
                raise
            raise Fault(Kind.STALLED) from None
        except sdk.APIStatusError as error:
            raise read_fault(error.status_code, error.body, error.response.headers) from None
        except sdk.APIConnectionError as error:
            raise _connection_fault(error.__cause__ or error) from None
        except sdk.APIError as error:
            raise read_fault(200, error.body or error.message) from None
        except (
            httpx2.HTTPError,
            *NEVER_SENT,
            json.JSONDecodeError,
            UnicodeDecodeError,
            RecursionError,
        ) as error:
            raise _connection_fault(error) from None
        except (Fault, HiveError):
            raise
        except Exception as error:
            if self._endpoint.provider in ("bedrock", "vertex") and (fault := sign_in_fault(error)):
                raise fault from None
            raise
        with _malformed_is_a_fault():
            if body.get("error"):
                raise read_fault(200, body)
            return _WIRES[attempt.wire].decode(body, attempt.request, self._dialect)

    async def _exchange(self, sdk: Any, attempt: Try, on_piece: OnPiece, watchdog: Watchdog) -> Any:
        wire, streamed = _WIRES[attempt.wire], "stream" not in attempt.refused
        body = wire.encode(attempt, self._endpoint.model, self._dialect) | (
            {"stream": True} if streamed else {}
        )
        headers = {
            quote(name, safe=""): _header_value(text) for name, text in attempt.request.headers.items()
        }
        # The watchdog tells keep-alives from content, which it cannot do once they are compressed.
        headers["Accept-Encoding"] = "identity"
        endpoint = replace(self._endpoint, wire=attempt.wire)
        async with http_client(
            httpx2.AsyncClient, endpoint, event_hooks={"response": [watchdog.watch]}
        ) as http:
            client = await open_client(sdk, endpoint, headers, http)
            stream = await client.post(
                wire.PATH,
                cast_to=object,
                body=json.loads(json.dumps(body, ensure_ascii=False).encode("utf-8", "replace")),
                stream=streamed,
                stream_cls=sdk.AsyncStream[object],
            )
            if not streamed:
                return stream
            events: list[Json] = []
            async with stream:
                # Some servers answer in one piece whatever they are asked, and some mislabel a stream.
                if watchdog.is_whole and not _EVENT.match(content := await stream.response.aread()):
                    return json.loads(content)
                async for event in stream:
                    events.append(event)
                    with _malformed_is_a_fault():
                        piece = wire.piece_in(event)
                    if piece:
                        watchdog.saw(piece, may_hold_a_call=self._may_hold_a_call(attempt, event))
                        on_piece(piece)
        with _malformed_is_a_fault():
            return wire.assemble(events)

    def _may_hold_a_call(self, attempt: Try, event: Json) -> bool:
        """Ollama and several providers send a tool call only once it is whole."""
        is_ollama = event.get("system_fingerprint") == "fp_ollama" or self._endpoint.provider == "ollama"
        return (
            bool(attempt.request.tools) and attempt.wire != "messages" and (self._dialect.hosted or is_ollama)
        )

    def _key_is_sendable(self) -> bool:
        return self._key.isascii() and self._key.isprintable()


def _header_value(text: str) -> str:
    return quote(text[:200].strip(), safe=string.punctuation + " ", errors="replace")


def _connection_fault(error: BaseException) -> Fault:
    if isinstance(error, Fault):
        return error
    if isinstance(error, NEVER_SENT):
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
