"""A loopback model server that the real SDKs can talk to, with the faults that real providers have."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message as Headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import server_formats as formats

_WIRES = {"completions": "chat", "responses": "responses", "messages": "messages"}
_CLOUD_PATH = re.compile(r"/models?/(.+?)(?:/invoke-with-response-stream|:streamRawPredict)")


@dataclass
class Seen:
    """One model request, as the server received it."""

    wire: str
    body: dict
    headers: Headers  # looked up without regard to case
    path: str = ""
    raw: bytes = b""

    @property
    def model(self):
        return self.body.get("model") or _CLOUD_PATH.search(self.path)[1]

    @property
    def role(self):
        return self.headers.get("X-Hive-Role")

    @property
    def task(self):
        return self.headers.get("X-Hive-Task")

    @property
    def turns(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def text(self):
        system = self.body.get("system") or self.body.get("instructions")
        return "\n".join(filter(None, map(_text_of, [system, *self.turns])))

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_results(self):
        results = []
        for turn in self.turns:
            if turn.get("role") == "tool" or turn.get("type") == "function_call_output":
                results.append(_text_of(turn))
            elif isinstance(turn.get("content"), list):
                results += [_text_of(block) for block in turn["content"] if block["type"] == "tool_result"]
        return results


def _text_of(value):
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text_of, value)))
    if isinstance(value, dict):
        return _text_of(value.get("content") or value.get("text") or value.get("output"))
    return value or ""


@dataclass
class Say:
    """A reply. Arguments given as a string are sent as they are, valid JSON or not."""

    text: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments)
    stop: str | None = None  # end, tool_calls, length, refusal, or a provider's own word
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    reasoning: str = ""
    usage: bool = True  # False leaves the token counts out


class Fault:
    """Anything but a good reply."""


@dataclass
class Status(Fault):
    code: int
    message: str = ""
    headers: dict | None = None
    fields: dict | None = None  # further members of the error object


@dataclass
class ErrorInside(Fault):
    """An error in a response whose status is 200: as the body, or as an event of the stream."""

    message: str = "The upstream provider failed."
    code: int = 502


class Blank(Fault):
    """A normal ending, with only spaces for content."""


class KeepAlives(Fault):
    """Blank lines and then the end, as from a queue that never started the request."""


class Silence(Fault):
    """No byte at all, for as long as the server runs."""


class Hangup(Fault):
    """The connection closes before the first byte."""


@dataclass
class Stall(Fault):
    """Half of a reply, then keep-alives (or nothing) for as long as the server runs."""

    text: str = "This reply stops halfway through."
    trickle: bool = True


@dataclass
class Cut(Fault):
    """Half of a reply, then a clean end."""

    text: str = "This reply stops halfway through."


@dataclass
class Raw(Fault):
    body: str
    content_type: str = "application/json"
    code: int = 200


class ModelServer:
    """`answer` is a function of the `Seen` request, or a list that is consumed in order.

    An exception in it, or a request past the end of the list, fails the test when the block ends.
    `pages` maps further paths to the JSON served there; `visits` lists every path but a model request's.
    Without `streams`, it answers in one piece whatever it is asked. `pace` is the seconds between a reply's pieces.
    """

    stream_type = "text/event-stream"

    def __init__(self, answer, *, context_tokens=None, pages=None, streams=True, pace=0):
        self.streams, self.pace = streams, pace
        self.requests = []
        self.visits = []
        self.context_tokens = context_tokens
        listed = {"id": "mock", "object": "model", "owned_by": "mock"}
        if context_tokens:
            listed["max_model_len"] = context_tokens
        self.pages = {"/v1/models": {"object": "list", "data": [listed]}, **(pages or {})}
        self.closing = threading.Event()
        self._script = None if callable(answer) else list(answer)
        self._answer = answer if callable(answer) else self._next_in_script
        self._failures = []
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._failures:
            raise self._failures[0]

    def _next_in_script(self, seen):
        with self._lock:
            assert self._script, f"No scripted answer is left for {seen.role}: {seen.text[-300:]!r}"
            return self._script.pop(0)

    def render(self, seen, say, streamed):
        return formats.render(seen.wire, say, seen.model, streamed)

    def respond_to(self, seen):
        with self._lock:
            self.requests.append(seen)
            number = len(self.requests)
        if self.context_tokens and _prompt_tokens(seen) > self.context_tokens:
            return number, Status(
                400,
                f"This model's maximum context length is {self.context_tokens} tokens. "
                f"However, your request has {_prompt_tokens(seen)} input tokens.",
            )
        try:
            answer = self._answer(seen)
            assert isinstance(answer, str | Say | Fault), f"Not an answer: {answer!r}"
        except BaseException as failure:
            self._failures.append(failure)
            return number, Status(400, f"The test's answer failed: {failure!r}")
        return number, answer


def _prompt_tokens(seen):
    tools = json.dumps(seen.body["tools"]) if seen.body.get("tools") else ""
    return (len(seen.text) + len(tools)) // 4 + 1


def _completed(say, seen, number):
    calls = [
        (f"call_{number}_{index}", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
        for index, (name, arguments) in enumerate(say.calls)
    ]
    written = len(say.text) + len(say.reasoning) + sum(len(call[2]) for call in calls)
    return replace(
        say,
        calls=calls,
        stop=say.stop or ("tool_calls" if calls else "end"),
        input_tokens=_prompt_tokens(seen) if say.input_tokens is None else say.input_tokens,
        output_tokens=written // 4 + 1 if say.output_tokens is None else say.output_tokens,
    )


class _Http(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # clients are killed and cancelled on purpose
            super().handle()

    def do_GET(self):
        owner = self.server.owner
        owner.visits.append(self.path)
        page = owner.pages.get(self.path)
        self._send(json.dumps(page or {"error": {"message": "Not found"}}), code=200 if page else 404)

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        wire = _WIRES.get(self.path.partition("?")[0].rpartition("/")[2])
        wire = "messages" if _CLOUD_PATH.search(self.path) else wire
        if wire is None:
            self.do_GET()
        elif len(raw) == length:
            seen = Seen(wire, json.loads(raw), self.headers, self.path, raw)
            self._act(seen, *self.server.owner.respond_to(seen))

    def _act(self, seen, number, answer):
        owner, closing = self.server.owner, self.server.owner.closing
        streamed = owner.streams and bool(seen.body.get("stream") or _CLOUD_PATH.search(seen.path))
        kind = owner.stream_type if streamed else "application/json"
        keep_alive = ": keep-alive\n\n" if streamed else "\n"

        def render(say):
            return owner.render(seen, _completed(say, seen, number), streamed)

        match answer:
            case str() | Say():
                pieces = render(Say(answer) if isinstance(answer, str) else answer)
                pieces = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
                self._send("", kind)
                for piece in pieces if owner.pace else [b"".join(pieces)]:
                    closing.wait(owner.pace)
                    self.wfile.write(piece)
            case Blank():
                self._send("".join(render(Say("    "))), kind)
            case Status():
                error = {"type": "error", "message": answer.message, **(answer.fields or {})}
                body = json.dumps({"type": "error", "error": error})
                self._send(body, code=answer.code, headers=answer.headers)
            case ErrorInside():
                self._send(formats.error(seen.wire, answer.message, answer.code, streamed), kind)
            case Raw():
                self._send(answer.body, answer.content_type, answer.code)
            case KeepAlives():
                self._send(keep_alive * 3, kind)
            case Silence():
                closing.wait()
            case Cut() | Stall():
                pieces = render(Say(answer.text))
                self._send("".join(pieces[: len(pieces) // 2]), kind)
                while isinstance(answer, Stall) and not closing.wait(0.05):
                    if answer.trickle:
                        self.wfile.write(keep_alive.encode())

    def _send(self, body, kind="application/json", code=200, headers=None):
        self.send_response(code)
        for name, value in {"Content-Type": kind, "Connection": "close", **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())
