"""Where an engine's model requests go, and how each wire format states its limit and its usage."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from hive.engines.records import Engine, EngineWire
from hive.i18n import tr
from hive.models.backend import Counts
from hive.models.dialects import base_url_of, dialect_of, query_of
from hive.models.tokens import estimate_tokens
from hive.models.usage import member, read_counts
from hive.models.wires import chat, messages, responses
from hive.settings.endpoint import Endpoint

Json = dict[str, Any]

_SMALLEST_THINKING = 1024
_WRITTEN = {"content", "text", "delta", "arguments", "partial_json", "thinking", "reasoning_content", "args"}


class NoRoute(Exception):
    """The engine has no model that it can use. The message names the remedy."""


@dataclass(frozen=True)
class Route:
    endpoint: Endpoint
    wire: EngineWire | None  # None when the engine reaches its provider by itself

    @property
    def key(self) -> str:
        return (self.endpoint.api_key or "").strip()

    def url_for(self, path: str) -> str | None:
        """The provider's URL for a generation request. Nothing else of its API is open to an engine."""
        base, path = base_url_of(self.endpoint), path.partition("?")[0]
        if self.wire == "gemini":
            method = path.rpartition(":")[2]
            query = {"generateContent": "", "streamGenerateContent": "?alt=sse"}.get(method)
            model = quote(self.endpoint.model, safe="")
            return None if query is None else f"{base}/v1beta/models/{model}:{method}{query}"
        own = f"?{urlencode(query_of(self.endpoint))}".rstrip("?")
        if self.wire == "messages":
            return f"{base.removesuffix('/v1')}/v1/messages{own}" if path.endswith("/messages") else None
        ending = "/chat/completions" if self.wire == "chat" else "/responses"
        return base + ending + own if path.endswith(ending) else None

    def asked_tokens(self, body: Json) -> int | None:
        holder, names = self._limit_fields(body)
        return next((holder[name] for name in names if _count(holder.get(name))), None)

    def bounded(self, body: Json, max_tokens: int) -> Json:
        """The body, changed so that it buys one reply, from the chosen model, of at most so many tokens."""
        holder, names = self._limit_fields(body)
        for name in (*names, "n", "best_of", "candidateCount", "background", "models", "service_tier"):
            holder.pop(name, None)
        holder[names[0]] = max_tokens
        if self.wire != "gemini":
            body["model"] = self.endpoint.model
        dialect = dialect_of(self.endpoint)
        if self.wire == "chat" and body.get("stream") and not dialect.counts_unasked:
            body["stream_options"] = {"include_usage": True}
        # An engine cannot see who is behind the gateway, so it may leave out what that provider demands.
        if self.wire == "chat":
            chat.complete_history(body.get("messages", []), dialect)
        wire = {"chat": chat, "responses": responses, "messages": messages}.get(self.wire or "")
        if wire and (effort := self.endpoint.reasoning_effort):
            for name, value in wire.effort_fields(effort, dialect).items():
                body[name] = member(body, name) | value if name in ("reasoning", "output_config") else value
        if self.wire in ("chat", "responses") and self.endpoint.temperature is not None:
            body["temperature"] = self.endpoint.temperature
        if _count(member(body, "thinking").get("budget_tokens")) >= max_tokens:
            body["thinking"]["budget_tokens"] = max_tokens - 1
            if max_tokens <= _SMALLEST_THINKING:
                del body["thinking"]
        return body

    def _limit_fields(self, body: Json) -> tuple[Json, tuple[str, ...]]:
        if self.wire == "gemini":
            return body.setdefault("generationConfig", {}), ("maxOutputTokens",)
        own = {"chat": dialect_of(self.endpoint).max_tokens_field, "responses": "max_output_tokens"}
        return body, (own.get(self.wire or "", "max_tokens"), "max_tokens", "max_completion_tokens")


def route_for(engine: Engine, endpoint: Endpoint) -> Route:
    """HIVE's model where the engine speaks its wire format, otherwise the engine's own provider."""
    # The gateway can send a key, but cannot sign in to a cloud.
    if endpoint.provider not in ("embedded", "bedrock", "vertex") and endpoint.wire in engine.wires:
        return Route(endpoint, endpoint.wire)
    own, wire = engine.provider, next(iter(engine.wires), None)
    if own and (key := os.environ.get(own.key_env)):
        base_url = os.environ.get(own.base_url_env) or own.base_url
        return Route(Endpoint("custom", own.model, base_url, api_key=key, key_setting=own.key_env), wire)
    if own is None and wire is None:
        return Route(Endpoint("custom", engine.name), None)
    remedy = (
        tr("Set {variable}, or use `--engine llm`.", variable=own.key_env)
        if own
        else tr("Choose another model, or use `--engine llm`.")
    )
    cause = tr("{engine} cannot speak to the model {model}.", engine=engine.name, model=endpoint.model)
    raise NoRoute(f"{cause} {remedy}")


class Tally:
    """Reads token counts and errors off a response as it passes, whether streamed or whole."""

    def __init__(self) -> None:
        self.error: Json | None = None
        self.written = 0  # an estimate of the output, for when none is reported
        self._usage: Json = {}
        self._pending = b""
        self._document: list[bytes] = []

    def feed(self, data: bytes) -> None:
        *lines, self._pending = (self._pending + data).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._read(line[5:])
            else:
                self._document.append(line)

    def finish(self) -> None:
        self.feed(b"\n")
        self._read(b"\n".join(self._document))

    def counts(self) -> Counts:
        return read_counts(self._usage)

    def _read(self, text: bytes) -> None:
        with suppress(ValueError, RecursionError):
            event = json.loads(text)
            self.written += _written(event)
            # A Messages stream opens with the input's count and a placeholder for the output's.
            if opening := member(member(event, "message"), "usage"):
                self._usage = opening | {"output_tokens": 0}
            for holder in (event, member(event, "response")):
                usage = member(holder, "usage") | member(holder, "usageMetadata")
                self._usage |= {name: value for name, value in usage.items() if value}
                self.error = member(holder, "error") or self.error


def _written(value: object, name: str = "") -> int:
    if isinstance(value, dict):
        return sum(_written(each, key) for key, each in value.items())
    if isinstance(value, list):
        return sum(_written(each, name) for each in value)
    return estimate_tokens(value) if isinstance(value, str) and name in _WRITTEN else 0


def _count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0
