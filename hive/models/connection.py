"""The one retry loop, between a caller's request and a backend's tries."""

import asyncio
import copy
import dataclasses
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from hive.i18n import tr
from hive.models import notices, prices
from hive.models.activity import Arrivals
from hive.models.backend import Answer, Backend, Counts, Try
from hive.models.dialects import address_of, dialect_of, ignores_temperature, is_known_to_reason, is_local
from hive.models.faults import Fault, Kind, explain
from hive.models.images import is_known_to_see
from hive.models.lessons import REASONING_ROOM, Lessons, truncated_context
from hive.models.tokens import estimate_message, estimate_request
from hive.models.types import Capabilities, Meter, Model, OnText, Reply, Request, Usage
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings

# For each fault that may pass: the first pause in seconds, which then doubles. Five pauses from 2 s
# outlast a limit that is counted by the minute.
FIRST_PAUSE = {
    Kind.RATE_LIMIT: 2.0,
    Kind.OVERLOAD: 0.5,
    Kind.OUTAGE: 0.5,
    Kind.UNREACHABLE: 0.4,
    Kind.BROKEN: 0.25,
    Kind.STALLED: 0.1,
    Kind.BLANK: 0.1,
    Kind.ALL_REASONING: 0.0,
}
_LONGEST_PAUSE = 60
_FEWER_TRIES = {Kind.UNREACHABLE: 3, Kind.BLANK: 3, Kind.ALL_REASONING: 3}
_OVERLOADS_A_TRY = 3  # with the usual six tries, an overload is waited out for nine minutes
_PATIENCE_AFTER_A_STALL = 4  # the silence may have been a server's way, not its failure
_MAYBE_BILLED = (Kind.BROKEN, Kind.STALLED)


class Connection(Model):
    _adds_room_to_reason = True

    def __init__(
        self,
        endpoint: Endpoint,
        settings: Settings,
        *,
        meter: Meter | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        self.name = endpoint.model
        self.endpoint = endpoint
        self._limits = settings.requests
        self._meter = meter
        self._notify = notify or (lambda notice: None)
        self._dialect = dialect_of(endpoint)
        self._lessons = Lessons(endpoint, self._notify)
        self._discovering = threading.Lock()

    def tuned(self, endpoint: Endpoint) -> Self:
        """The same model with another role's settings. What either learns about the server, both know."""
        twin = copy.copy(self)
        twin.endpoint = endpoint
        return twin

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        limits, request = self._limits, self._as_configured(request)
        seconds = limits.local_deadline_seconds if is_local(self.endpoint) else limits.deadline_seconds
        deadline = time.monotonic() + seconds
        failures: Counter[Kind] = Counter()
        while True:
            queued = time.monotonic()
            admitted = await self._admit(self._lessons.apply(request, self._room_to_reason()))
            arrivals = Arrivals(on_text)
            deadline += arrivals.began - queued  # the wait was for other calls' share of the budget
            attempt = self._attempt(admitted, deadline - arrivals.began, failures)
            try:
                return await self._try(attempt, request, failures, arrivals)
            except Fault as fault:
                deadline += arrivals.latest - arrivals.began  # a model at work is not keeping anyone waiting
                if self._lessons.learn(fault, attempt):
                    continue
                failures[fault.kind] += 1
                self._lessons.stalls += fault.kind is Kind.STALLED and arrivals.tokens > 0
                pause = _pause(fault, failures)
                if pause is None or attempt.last or time.monotonic() + pause >= deadline:
                    raise explain(fault, self.endpoint, failures.total()) from None
                self._announce(fault, pause, admitted)
            await asyncio.sleep(pause)

    def capabilities(self) -> Capabilities:
        configured, lessons = self.endpoint.tool_calls, self._lessons
        with self._discovering:
            found = lessons.found = lessons.found or self._discover()
        if not (found.tool_calls or found.small) and configured is None:
            lessons.tell_once("tools", notices.dropped("tools", self.name))
        return Capabilities(
            context_tokens=lessons.context_tokens or found.context_tokens,
            tool_calls="tools" not in lessons.refused and bool(configured or found.tool_calls),
            small=found.small,
        )

    def takes_images(self) -> bool:
        """By the user's word, else the server's, else the model's name."""
        self.capabilities()
        said = (self.endpoint.images, (self._lessons.found or Capabilities()).images)
        return next((each for each in said if each is not None), is_known_to_see(self.name))

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return prices.dollars(self.endpoint, Counts(input_tokens, output_tokens))

    @cached_property
    def _backend(self) -> Backend:
        if self.endpoint.provider == "embedded":
            from hive.models.embedded import Embedded

            return Embedded(self.endpoint.model, self._notify)
        from hive.models.remote import Remote

        return Remote(self.endpoint)

    def _discover(self) -> Capabilities:
        if self._dialect.hosted:
            return Capabilities(prices.listed_context(self.endpoint) or self._dialect.context_tokens)
        found = self._backend.discover()
        if found and not self.endpoint.context_tokens:
            self._lessons.lower_context(found.context_tokens)
        return found or Capabilities()

    async def _admit(self, request: Request) -> Request:
        return await self._meter.admit(request) if self._meter else request

    def _as_configured(self, request: Request) -> Request:
        endpoint = self.endpoint
        temperature = endpoint.temperature if request.temperature is None else request.temperature
        if temperature is not None and ignores_temperature(endpoint):
            self._lessons.tell_once("temperature", notices.dropped("temperature", self.name))
        return replace(request, temperature=temperature, max_tokens=endpoint.max_tokens or request.max_tokens)

    def _room_to_reason(self) -> int:
        """A thought that is cut off is paid for and lost, so the room is there from the first try."""
        reasons = self._lessons.reasons or is_known_to_reason(self.endpoint)
        return (
            REASONING_ROOM[0] if reasons and self._adds_room_to_reason and not self.endpoint.max_tokens else 0
        )

    def _attempt(self, request: Request, seconds: float, failures: Counter[Kind]) -> Try:
        lessons, effort = self._lessons, self.endpoint.reasoning_effort
        overloads = failures[Kind.OVERLOAD]
        tries = failures.total() - overloads + overloads // _OVERLOADS_A_TRY + 1
        return Try(
            request,
            lessons.refused,
            seconds,
            last=tries >= self._limits.max_tries,
            wire=lessons.wire,
            effort=None if f"effort:{effort}" in lessons.refused else effort,
            silence=self._limits.silence_seconds * _PATIENCE_AFTER_A_STALL ** min(lessons.stalls, 4),
        )

    async def _try(self, attempt: Try, asked: Request, failures: Counter[Kind], arrivals: Arrivals) -> Reply:
        """Send one admitted request, and settle it however it ends."""
        request, usage, reply = attempt.request, Usage(), None
        try:
            try:
                answer = await self._backend.send(attempt, arrivals.take)
            except (Fault, asyncio.CancelledError) as error:
                is_cut = not isinstance(error, Fault) or error.kind in _MAYBE_BILLED
                if is_cut or arrivals.tokens:
                    # Where the line broke, the model may have written on: the budget holds its whole cap.
                    written = 0 if is_cut else min(arrivals.tokens, request.max_tokens)
                    usage = prices.usage(self.endpoint, Counts(estimate_request(request), written))
                raise
            usage = prices.usage(self.endpoint, _completed_counts(answer, request, arrivals.tokens))
            self._lessons.reasons |= answer.reasoned
            self._check_for_truncation(request, answer.counts.input)
            reply = self._accept(answer, usage, attempt, asked, failures)
            arrivals.finish(reply.message.content)
            if not answer.counts.input and self.endpoint.provider != "embedded":
                self._lessons.tell_once("stream_options", notices.dropped("stream_options", self.name))
            return reply
        finally:
            if self._meter:
                self._meter.settle(request, usage, wasted=reply is None)
            if reply is None:
                arrivals.abandon()

    def _accept(
        self, answer: Answer, usage: Usage, attempt: Try, asked: Request, failures: Counter[Kind]
    ) -> Reply:
        if answer.stop is None:
            raise Fault(Kind.OUTAGE, tr("The provider gave up on the reply."))
        message = answer.message
        blank = not message.content.strip() and not message.tool_calls
        reasoned = answer.reasoned or (blank and is_known_to_reason(self.endpoint))  # Gemini does not say
        if answer.stop == "length" and reasoned and estimate_message(message) < asked.max_tokens / 2:
            self._lessons.widen_for_reasoning(attempt.request.max_tokens - asked.max_tokens)
            if blank or not (failures[Kind.ALL_REASONING] or attempt.last):
                raise Fault(Kind.ALL_REASONING)
        # A model that has done its work with tools may have nothing to add. Twice is believed.
        finished = failures[Kind.BLANK] and asked.messages and asked.messages[-1].role == "tool"
        if blank and answer.stop != "refusal" and not finished:
            raise Fault(Kind.BLANK)
        text = message.content.encode("utf-8", "replace").decode()  # JSON can hold half a character
        return Reply(replace(message, content=text), usage, answer.stop, answer.model or self.name)

    def _check_for_truncation(self, request: Request, reported: int) -> None:
        if self._dialect.hosted or not (context := truncated_context(request, reported)):
            return
        self._lessons.lower_context(context)
        self._lessons.tell_once(
            "truncation",
            tr(
                "{server} truncated a prompt: it read {read} of about {sent} tokens. "
                "Give it a larger context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size). "
                "Until then, prompts are kept shorter.",
                server=address_of(self.endpoint),
                read=reported,
                sent=estimate_request(request),
            ),
        )

    def _announce(self, fault: Fault, pause: float, request: Request) -> None:
        server, seconds = address_of(self.endpoint), f"{pause:.0f}"
        if fault.kind is Kind.RATE_LIMIT:
            self._notify(
                tr("{server} is limiting requests. Waiting {seconds} s.", server=server, seconds=seconds)
            )
        elif fault.kind is Kind.ALL_REASONING:
            self._lessons.tell_once("widened", notices.widened(self.name, request.max_tokens))
        elif fault.kind is Kind.OVERLOAD and pause >= 2:
            self._notify(tr("{server} is overloaded. Waiting {seconds} s.", server=server, seconds=seconds))
        elif fault.kind is Kind.STALLED:
            self._notify(tr("The reply from {server} stalled. Asking again.", server=server))
        elif pause >= 2:
            self._notify(
                tr("{server} failed to answer. Asking again in {seconds} s.", server=server, seconds=seconds)
            )


def _pause(fault: Fault, failures: Counter[Kind]) -> float | None:
    """Seconds to wait before the next try, or None if there should be none."""
    count = failures[fault.kind]
    if fault.kind not in FIRST_PAUSE or count == _FEWER_TRIES.get(fault.kind):
        return None
    if fault.retry_after is not None:
        return fault.retry_after
    return min(FIRST_PAUSE[fault.kind] * 2.0 ** min(count - 1, 16), _LONGEST_PAUSE) * random.uniform(1, 1.2)


def _completed_counts(answer: Answer, request: Request, streamed: int) -> Counts:
    """Estimate what the server left out: a budget rests on these."""
    counts = answer.counts
    guessed = request.max_tokens if answer.stop == "length" else estimate_message(answer.message)
    guessed = max(guessed, min(streamed, request.max_tokens))
    return dataclasses.replace(
        counts, input=counts.input or estimate_request(request), output=counts.output or guessed
    )
