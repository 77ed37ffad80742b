"""Where an engine's model requests go, and how each wire format states its limit and its usage."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from hive.engines.records import Engine, EngineWire
from hive.i18n import tr
from hive.models.backend import Counts
from hive.models.dialects import base_url_of, dialect_of
from hive.models.tokens import estimate_tokens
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

    def credentials(self) -> dict[str, str]:
        header = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(self.wire or "")
        if not self.key:
            return {}
        return {header: self.key} if header else {"authorization": f"Bearer {self.key}"}

    def url_for(self, path: str) -> str | None:
        """The provider's URL for a generation request. Nothing else of its API is open to an engine."""
        base, path = base_url_of(self.endpoint), path.partition("?")[0]
        if self.wire == "gemini":
            method = path.rpartition(":")[2]
            query = {"generateContent": "", "streamGenerateContent": "?alt=sse"}.get(method)
            model = quote(self.endpoint.model, safe="")
            return None if query is None else f"{base}/v1beta/models/{model}:{method}{query}"
        if self.wire == "messages":
            return f"{base.removesuffix('/v1')}/v1/messages" if path.endswith("/messages") else None
        ending = "/chat/completions" if self.wire == "chat" else "/responses"
        return base + ending if path.endswith(ending) else None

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
        if self.wire == "chat" and body.get("stream"):
            body["stream_options"] = {"include_usage": True}
        # An engine cannot see that DeepSeek is behind the gateway, so it may leave out what DeepSeek demands.
        if self.wire == "chat" and dialect_of(self.endpoint).reasoning_on_every_turn:
            for message in body.get("messages", ()):
                if message.get("role") == "assistant":
                    message.setdefault("reasoning_content", "")
        if _count(_member(body, "thinking").get("budget_tokens")) >= max_tokens:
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
    if endpoint.provider != "embedded" and endpoint.wire in engine.wires:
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
        details = _member(self._usage, "prompt_tokens_details") | _member(self._usage, "input_tokens_details")
        usage = self._usage | details

        def first(*names: str) -> int:
            return next(filter(None, (_count(usage.get(name)) for name in names)), 0)

        # Only Anthropic counts cached tokens apart from the rest of the input.
        read, written = first("cache_read_input_tokens"), first("cache_creation_input_tokens")
        plain = first("input_tokens") + read + written
        return Counts(
            input=first("prompt_tokens", "promptTokenCount") or plain,
            output=first("completion_tokens", "output_tokens", "candidatesTokenCount")
            + first("thoughtsTokenCount"),
            cache_read=read or first("cached_tokens", "prompt_cache_hit_tokens", "cachedContentTokenCount"),
            cache_write=written,
        )

    def _read(self, text: bytes) -> None:
        with suppress(ValueError, RecursionError):
            event = json.loads(text)
            self.written += _written(event)
            # A Messages stream opens with the input's count and a placeholder for the output's.
            if opening := _member(_member(event, "message"), "usage"):
                self._usage = opening | {"output_tokens": 0}
            for holder in (event, _member(event, "response")):
                usage = _member(holder, "usage") | _member(holder, "usageMetadata")
                self._usage |= {name: value for name, value in usage.items() if value}
                self.error = _member(holder, "error") or self.error


def _written(value: object, name: str = "") -> int:
    if isinstance(value, dict):
        return sum(_written(member, key) for key, member in value.items())
    if isinstance(value, list):
        return sum(_written(member, name) for member in value)
    return estimate_tokens(value) if isinstance(value, str) and name in _WRITTEN else 0


def _member(value: object, name: str) -> Json:
    member = value.get(name) if isinstance(value, dict) else None
    return member if isinstance(member, dict) else {}


def _count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0
