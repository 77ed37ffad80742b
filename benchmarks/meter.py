"""A loopback proxy in front of the model: one reply cap and one token count for every contender."""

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

from hive.storage.files import write_atomic

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_SETTLE_SECONDS = 5


@dataclass(frozen=True)
class Upstream:
    url: str  # ends in /v1
    model: str
    reply_cap: int
    store: Path | None = None  # replies are kept here, and an identical request is answered from them


@dataclass(frozen=True)
class Call:
    role: str
    asked_at: float
    prompt_tokens: int
    reply_tokens: int
    reused: bool


class Meter:
    """Counts one contender's run at one task."""

    url: str
    socket: Path  # the same service, for a contender that has a network of its own

    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self.calls: list[Call] = []
        self.faults: list[str] = []
        self._samples: Counter[str] = Counter()
        self._lock = threading.Condition()
        self._open = 0

    @property
    def tokens(self) -> int:
        return sum(call.prompt_tokens + call.reply_tokens for call in self.calls)

    @contextmanager
    def counting(self) -> Iterator[None]:
        with self._lock:
            self._open += 1
        try:
            yield
        finally:
            with self._lock:
                self._open -= 1
                self._lock.notify_all()

    def settle(self) -> None:
        """A contender can read its last reply, and end, a moment before that reply is counted."""
        with self._lock:
            self._lock.wait_for(lambda: not self._open, _SETTLE_SECONDS)

    def capped(self, body: dict[str, Any]) -> dict[str, Any]:
        field = next((name for name in _LIMIT_FIELDS if body.get(name)), _LIMIT_FIELDS[0])
        cap = self.upstream.reply_cap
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


def usage_in(reply: bytes) -> dict[str, int] | None:
    """From a whole reply, or from the last event of a stream that has it."""
    events = [line[5:] for line in reply.splitlines() if line.startswith(b"data:")]
    for event in reversed(events or [reply]):
        with suppress(ValueError):
            if usage := json.loads(event).get("usage"):
                return dict(usage)
    return None


class _Handler(BaseHTTPRequestHandler):
    meter: Meter
    client: httpx2.Client

    def do_GET(self) -> None:
        self._forward(None)

    def do_POST(self) -> None:
        with self.meter.counting():
            self._answer()

    def _answer(self) -> None:
        asked_at = time.time()
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.endswith("/chat/completions"):
            self._forward(body)
            return
        body = self.meter.capped(body)
        place = self.meter.place_of(body)
        stored = place.read_bytes() if place and place.exists() else None
        if not (reply := stored or self._forward(body)):
            return
        if not (usage := usage_in(reply)):
            self.meter.faults.append("a reply did not state its tokens")
            return
        role = self.headers.get("x-hive-role", "")
        self.meter.calls.append(
            Call(role, asked_at, usage["prompt_tokens"], usage["completion_tokens"], bool(stored))
        )
        if stored:
            self._begin(200, "text/event-stream" if body.get("stream") else "application/json")
            self.wfile.write(stored)
        elif place:
            write_atomic(place, reply, point="benchmark")

    def _forward(self, body: dict[str, Any] | None) -> bytes | None:
        """Pass the reply on as it comes. Returns it if it was a success."""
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
            if body:
                self.meter.faults.append(f"the model's server failed: {error}")
            return None
        return reply if response.is_success else None

    def _begin(self, status: int, kind: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass
