"""A loopback server between one engine run and its provider. It holds the key and keeps the budget."""

import asyncio
import hmac
import json
import secrets
import socket
import string
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import quote

import httpx2

from hive.engines.routes import Json, Route, Tally
from hive.models.backend import Counts
from hive.models.faults import Fault, Kind, explain, read_fault, refused_features, revealed_output_limit
from hive.models.tokens import estimate_request
from hive.models.transport import NEVER_SENT, headers_for, http_client
from hive.models.types import Message, Meter, Request, Usage

MAX_REQUEST_BYTES = 32_000_000
MAX_FAILURES_IN_A_ROW = 6
MAX_OVERLOADS_IN_A_ROW = 16

_FATAL = (Kind.KEY, Kind.CREDIT, Kind.FORBIDDEN, Kind.REFUSED)
_OUTSIDE_THE_WORK = (Kind.RATE_LIMIT, Kind.OVERLOAD, Kind.OUTAGE, Kind.UNREACHABLE, Kind.BROKEN)
_TOKEN_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_REQUEST_HEADERS = ("accept", "anthropic-beta", "anthropic-version", "user-agent")
_RESPONSE_HEADERS = ("content-type", "retry-after", "retry-after-ms")


class Gateway(ThreadingTCPServer):
    """Serves while it is entered. Once it has been left, every request is settled."""

    request_queue_size = 64

    def __init__(
        self,
        route: Route,
        *,
        meter: Meter,
        price: Callable[[Counts], Usage],
        headers: Mapping[str, str],
        default_max_tokens: int,
        kill_engine: Callable[[], None],
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.token = f"hive-{secrets.token_hex(24)}"
        self.route = route
        self.usage = Usage()
        self.error: Exception | None = None  # to be raised in place of a result
        self.fault: Fault | None = None  # of the latest request, if it failed
        self.closed = False
        self._meter = meter
        self._price = price
        self._headers = {name: quote(text, safe=string.punctuation + " ") for name, text in headers.items()}
        self._default_max_tokens = default_max_tokens
        self._kill_engine = kill_engine
        self._failures = 0
        self._output_limit: int | None = None
        self._connections: set[socket.socket] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> "Gateway":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed = True
        self.shutdown()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def outage(self) -> Exception | None:
        """The error to raise if the engine's last request failed through no fault of the engine's."""
        if self.fault and self.fault.kind in _OUTSIDE_THE_WORK and not refused_features(self.fault):
            return explain(self.fault, self.route.endpoint, self._failures)
        return None

    def halt(self, error: Exception | None) -> None:
        self.closed = True
        self.error = self.error or error
        self._kill_engine()

    async def forward(self, client: "_Handler", url: str, body: Json) -> None:
        if not (self.route.key.isascii() and self.route.key.isprintable()):
            raise explain(Fault(Kind.KEY), self.route.endpoint, 1)
        asked = self.route.endpoint.max_tokens or self.route.asked_tokens(body) or self._default_max_tokens
        asked = min(asked, self._output_limit or asked)
        prompt = Message("user", json.dumps(body, ensure_ascii=False))
        request = await self._meter.admit(
            Request(messages=(prompt,), max_tokens=asked, headers=self._headers)
        )
        # A request that is cancelled halfway may have been billed all the same.
        tally, billed, limit = Tally(), True, None
        try:
            await self._relay(client, url, self.route.bounded(body, min(asked, request.max_tokens)), tally)
            tally.finish()
            self._note(read_fault(200, tally.error) if tally.error else None)
        except Fault as fault:
            billed = fault.kind is Kind.BROKEN
            self._note(fault)
            client.refuse(502, fault.detail)
        except _Refused as refusal:
            billed = False
            if limit := revealed_output_limit(refusal.fault, request.max_tokens):
                self._output_limit = limit
            else:
                self._note(refusal.fault)
                client.begin(refusal.status, refusal.headers)
                client.wfile.write(refusal.body)
        except (asyncio.CancelledError, ConnectionError):
            if tally.written:  # engines hang up as soon as they have seen the last event
                self._note(read_fault(200, tally.error) if tally.error else None)
            raise
        finally:
            self._settle(request, tally if billed else None)
        if limit:  # the cap was the gateway's doing, so the engine need not hear of it
            await self.forward(client, url, body)

    def _settle(self, request: Request, tally: Tally | None) -> None:
        usage = Usage()
        if tally:
            counts = tally.counts()
            read = counts.input or estimate_request(request)
            written = counts.output or min(tally.written, request.max_tokens)
            usage = self._price(replace(counts, input=read, output=written))
        with self._lock:
            self.usage += usage
        self._meter.settle(request, usage, wasted=False)

    async def _relay(self, client: "_Handler", url: str, body: Json, tally: Tally) -> None:
        headers = {name: client.headers[name] for name in _REQUEST_HEADERS if name in client.headers}
        headers |= {"content-type": "application/json", **self._headers}
        headers |= headers_for(self.route.endpoint, self.route.wire or "")
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        try:
            async with (
                http_client(httpx2.AsyncClient, self.route.endpoint) as http,
                http.stream("POST", url, headers=headers, content=content) as response,
            ):
                if not response.is_success:
                    raise _Refused(response, await response.aread(), self.route.key)
                client.begin(response.status_code, response.headers)
                async for chunk in response.aiter_bytes():
                    tally.feed(chunk)
                    client.wfile.write(chunk)
        except NEVER_SENT as error:
            raise Fault(Kind.UNREACHABLE, str(error)) from None
        except httpx2.HTTPError as error:
            raise Fault(Kind.BROKEN, type(error).__name__) from None

    def _note(self, fault: Fault | None) -> None:
        """Engines retry for minutes, whatever the error. Stop them when waiting cannot help."""
        with self._lock:
            self.fault, self._failures = fault, self._failures + 1 if fault else 0
        if fault and fault.kind in _FATAL:
            self.halt(explain(fault, self.route.endpoint, 1))
        elif fault and self._failures >= (
            MAX_OVERLOADS_IN_A_ROW if fault.kind is Kind.OVERLOAD else MAX_FAILURES_IN_A_ROW
        ):
            self.halt(None)


class _Refused(Exception):
    def __init__(self, response: httpx2.Response, body: bytes, key: str) -> None:
        self.status, self.headers = response.status_code, response.headers
        self.body = body.replace(key.encode(), b"[key]") if key else body
        said: object = self.body.decode(errors="replace")
        with suppress(ValueError):
            said = json.loads(self.body)
        self.fault = read_fault(self.status, said, self.headers)


class _Handler(BaseHTTPRequestHandler):
    server: Gateway
    disable_nagle_algorithm = True
    _begun = False

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        self.refuse(404, "This gateway serves generation requests only.")

    def do_POST(self) -> None:
        gateway = self.server
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 10 or int(length) > MAX_REQUEST_BYTES:
            return self.refuse(413, f"State a Content-Length of at most {MAX_REQUEST_BYTES}.")
        raw = self.rfile.read(int(length))
        offered = (self.headers.get(name, "").removeprefix("Bearer ").encode() for name in _TOKEN_HEADERS)
        if gateway.closed or not any(hmac.compare_digest(each, gateway.token.encode()) for each in offered):
            return self.refuse(401, "The token is not valid.")
        if not (url := gateway.route.url_for(self.path)):
            return self.do_GET()
        try:
            body = json.loads(raw)
            gateway.route.bounded(json.loads(raw), 1)  # tried on a copy, to see that the shape is right
        except (ValueError, AttributeError, TypeError, RecursionError):
            return self.refuse(400, "The body is not a request in this wire format.")
        try:
            asyncio.run(self._forward_until_hangup(url, body))
        except (asyncio.CancelledError, ConnectionError):
            pass
        except Exception as error:  # a spent budget above all: the engine must not go on without its meter
            gateway.halt(error)
        return None

    async def _forward_until_hangup(self, url: str, body: Json) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(self.server.forward(self, url, body))

        def on_hangup() -> None:
            loop.remove_reader(self.connection)
            task.cancel()

        # The request has been read whole, so the connection turns readable only when it closes.
        loop.add_reader(self.connection, on_hangup)
        await task

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self._begun = True
        self.send_response(status)
        for name in _RESPONSE_HEADERS:
            if name in headers:
                self.send_header(name, headers[name])
        self.send_header("Connection", "close")
        self.end_headers()

    def refuse(self, status: int, message: str) -> None:
        if not self._begun:
            self.begin(status, {"content-type": "application/json"})
            self.wfile.write(json.dumps({"error": {"type": "gateway_error", "message": message}}).encode())
