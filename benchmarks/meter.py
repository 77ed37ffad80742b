"""A loopback proxy in front of the model: one reply cap, token count and clock for every contender."""

import hashlib
import json
import os
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

import httpx2

from benchmarks.prices import Call, cacheable, prefixes_of, repeated_share
from hive.storage.files import write_atomic

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_SETTLE_SECONDS = 5
_BAD_REQUEST = (400, 413, 422)  # the contender's own fault, such as a prompt that is too long


@dataclass(frozen=True)
class Upstream:
    url: str  # ends in /v1
    model: str
    reply_cap: int | None = None
    store: Path | None = None  # replies are kept here, and an identical request is answered from them


class Meter:
    """Counts one contender's run at one task."""

    url: str
    socket: Path  # the same service, for a contender that has a network of its own

    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self.calls: list[Call] = []
        self.faults: dict[bytes, str] = {}  # by prompt: why it is still without a usable reply
        self.most_in_flight = 0
        self._prefixes: Counter[bytes] = Counter()
        self._samples: Counter[str] = Counter()
        self._lock = threading.Condition()
        self._open = 0
        self._waited = self._waiting_since = 0.0

    @property
    def model_seconds(self) -> float:
        """The time with at least one request in flight."""
        with self._lock:
            return self._waited + (time.monotonic() - self._waiting_since if self._open else 0)

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        with self._lock:
            if not self._open:
                self._waiting_since = time.monotonic()
            self._open += 1
            self.most_in_flight = max(self.most_in_flight, self._open)
        try:
            yield
        finally:
            with self._lock:
                self._open -= 1
                if not self._open:
                    self._waited += time.monotonic() - self._waiting_since
                self._lock.notify_all()

    def remember(self, prefixes: list[bytes]) -> float:
        """Returns the share of this prompt that an earlier one began with."""
        with self._lock:
            share = repeated_share(prefixes, self._prefixes)
            self._prefixes.update(prefixes)
        return share

    def forget(self, prefixes: list[bytes]) -> None:
        """A request that failed must not make its repetition cheap."""
        with self._lock:
            self._prefixes.subtract(prefixes)

    def settle(self) -> None:
        """A contender can read its last reply, and end, a moment before that reply is counted."""
        with self._lock:
            self._lock.wait_for(lambda: not self._open, _SETTLE_SECONDS)

    def capped(self, body: dict[str, Any]) -> dict[str, Any]:
        if cap := self.upstream.reply_cap:
            field = next((name for name in _LIMIT_FIELDS if body.get(name)), _LIMIT_FIELDS[0])
            body = body | {field: min(body.get(field) or cap, cap)}
        return body | {"stream_options": {"include_usage": True}} if body.get("stream") else body

    def place_of(self, body: dict[str, Any]) -> Path | None:
        """Where this request's reply is stored. The nth identical sampled request is the nth sample."""
        if not self.upstream.store:
            return None
        digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:32]
        with self._lock:
            self._samples[digest] += body.get("temperature") != 0
            return self.upstream.store / f"{digest}-{self._samples[digest]}"


@contextmanager
def metered(upstream: Upstream) -> Iterator[Meter]:
    meter = Meter(upstream)
    key = os.environ.get("BENCHMARK_API_KEY")
    with (
        tempfile.TemporaryDirectory(prefix="meter-") as folder,
        httpx2.Client(
            base_url=upstream.url.removesuffix("/").removesuffix("/v1"),
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=None,
        ) as client,
    ):
        handler = type("Handler", (_Handler,), {"meter": meter, "client": client})
        meter.socket = Path(folder, "socket")
        tcp = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        unix = ThreadingUnixStreamServer(str(meter.socket), handler)
        unix.daemon_threads = True
        meter.url = f"http://127.0.0.1:{tcp.server_port}/v1"
        for server in (tcp, unix):
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield meter
        finally:
            meter.settle()
            for server in (tcp, unix):
                server.shutdown()
                server.server_close()


def usage_in(reply: bytes) -> dict[str, Any] | None:
    """From a whole reply, or from the last event of a stream that has it."""
    events = [line[5:] for line in reply.splitlines() if line.startswith(b"data:")]
    for event in reversed(events or [reply]):
        with suppress(ValueError, AttributeError):
            if {"prompt_tokens", "completion_tokens"} <= (usage := json.loads(event).get("usage")).keys():
                return dict(usage)
    return None


class _Handler(BaseHTTPRequestHandler):
    meter: Meter
    client: httpx2.Client

    def do_GET(self) -> None:
        self._forward(None)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.endswith("/chat/completions"):
            self._forward(body)
            return
        with self.meter.in_flight():
            self._answer(self.meter.capped(body))

    def _answer(self, body: dict[str, Any]) -> None:
        meter, asked_at, prefixes = self.meter, time.time(), prefixes_of(body)
        share, place = meter.remember(prefixes), meter.place_of(body)
        stored = place.read_bytes() if place and place.exists() else None
        reply, fault = (stored, "") if stored else self._forward(body)
        if not (usage := usage_in(reply)):
            meter.forget(prefixes)
            if fault or reply:
                meter.faults[prefixes[-1]] = fault or "a reply did not state its tokens"
            return
        meter.faults.pop(prefixes[-1], None)
        role, asked, written = (
            self.headers.get("x-hive-role", ""),
            usage["prompt_tokens"],
            usage["completion_tokens"],
        )
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        meter.calls.append(
            Call(role, asked_at, asked, written, cacheable(share * asked), cached, bool(stored))
        )
        if stored:
            self._begin(200, "text/event-stream" if body.get("stream") else "application/json")
            self.wfile.write(stored)
        elif place:
            write_atomic(place, reply, point="benchmark")

    def _forward(self, body: dict[str, Any] | None) -> tuple[bytes, str]:
        """Pass the reply on as it comes. Returns it if it was a success, and any fault of the server's."""
        reply = b""
        labels = {name: value for name, value in self.headers.items() if name.lower().startswith("x-hive-")}
        try:
            with self.client.stream(self.command, self.path, json=body, headers=labels) as response:
                self._begin(response.status_code, response.headers.get("content-type", "application/json"))
                for chunk in response.iter_bytes():
                    reply += chunk
                    # A contender that hangs up has bought the reply all the same.
                    with suppress(ConnectionError):
                        self.wfile.write(chunk)
        except httpx2.HTTPError as error:
            return b"", f"the model's server failed: {error}"
        if response.is_success:
            return reply, ""
        status = response.status_code
        return b"", "" if status in _BAD_REQUEST else f"the model's server answered with status {status}"

    def _begin(self, status: int, kind: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass
