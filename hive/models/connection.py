"""The one retry loop, between a caller's request and a backend's tries."""

import asyncio
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from hive.i18n import tr
from hive.models import prices
from hive.models.backend import Answer, Backend, Counts, Try
from hive.models.dialects import address_of, dialect_of, is_local
from hive.models.faults import Fault, Kind, explain
from hive.models.lessons import Lessons, truncated_context
from hive.models.tokens import estimate_message, estimate_request, estimate_tokens
from hive.models.types import Capabilities, Meter, Model, OnText, Reply, Request, Usage
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings

# For each fault that may pass: the first pause in seconds, which then doubles. Five pauses from 2 s
# outlast a limit that is counted by the minute.
FIRST_PAUSE = {
    Kind.RATE_LIMIT: 2.0,
    Kind.OUTAGE: 0.5,
    Kind.UNREACHABLE: 0.4,
    Kind.BROKEN: 0.25,
    Kind.STALLED: 0.1,
    Kind.BLANK: 0.1,
    Kind.ALL_REASONING: 0.0,
}
_LONGEST_PAUSE = 60
_FEWER_TRIES = {Kind.UNREACHABLE: 3, Kind.BLANK: 3, Kind.ALL_REASONING: 3}
_MAYBE_BILLED = (Kind.BROKEN, Kind.STALLED)


class Connection(Model):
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
        tool_calls = False if endpoint.provider == "embedded" else endpoint.tool_calls
        self._lessons = Lessons(endpoint.context_tokens, tool_calls)
        self._found: Capabilities | None = None
        self._discovering = threading.Lock()
        self._truncation_told = threading.Lock()

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        limits = self._limits
        seconds = limits.local_deadline_seconds if is_local(self.endpoint) else limits.deadline_seconds
        deadline = time.monotonic() + seconds
        failures: Counter[Kind] = Counter()
        while True:
            fitted, refused = self._lessons.apply(request), self._lessons.refused
            admitted = await self._admit(fitted)
            attempt = Try(
                admitted, refused, deadline - time.monotonic(), failures.total() + 1 >= limits.max_tries
            )
            try:
                return await self._try(attempt, request, failures, on_text)
            except Fault as fault:
                if self._lessons.learn(fault, admitted, refused):
                    continue
                failures[fault.kind] += 1
                pause = _pause(fault, failures)
                if pause is None or attempt.last or time.monotonic() + pause >= deadline:
                    raise explain(fault, self.endpoint, failures.total()) from None
                self._announce(fault, pause)
            await asyncio.sleep(pause)

    def capabilities(self) -> Capabilities:
        with self._discovering:
            if self._found is None:
                self._found = self._discover()
        configured, lessons = self.endpoint.tool_calls, self._lessons
        return Capabilities(
            context_tokens=lessons.context_tokens or self._found.context_tokens,
            tool_calls="tools" not in lessons.refused and bool(configured or self._found.tool_calls),
            small=self._found.small,
        )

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

    async def _try(
        self, attempt: Try, asked: Request, failures: Counter[Kind], on_text: OnText | None
    ) -> Reply:
        """Send one admitted request, and settle it however it ends."""
        request, usage, reply = attempt.request, Usage(), None
        shown: list[str] = []

        def show(text: str) -> None:
            if on_text and (shown or text.strip()):
                on_text(text)
                shown.append(text)

        try:
            try:
                answer = await self._backend.send(attempt, show if on_text else None)
            except (Fault, asyncio.CancelledError) as error:
                if shown or not isinstance(error, Fault) or error.kind in _MAYBE_BILLED:
                    usage = self._usage(Counts(estimate_request(request), estimate_tokens("".join(shown))))
                raise
            usage = self._usage(_completed_counts(answer, request))
            self._check_for_truncation(request, answer.counts.input)
            reply = self._accept(answer, usage, attempt, asked, failures)
            return reply
        finally:
            if self._meter:
                self._meter.settle(request, usage, wasted=reply is None)
            if on_text and shown and reply is None:
                on_text("\n")  # the next try starts again from its first word

    def _accept(
        self, answer: Answer, usage: Usage, attempt: Try, asked: Request, failures: Counter[Kind]
    ) -> Reply:
        if answer.stop is None:
            raise Fault(Kind.OUTAGE, tr("The provider gave up on the reply."))
        message = answer.message
        blank = not message.content.strip() and not message.tool_calls
        if answer.stop == "length" and answer.reasoned and estimate_message(message) < asked.max_tokens / 2:
            self._lessons.widen_for_reasoning(attempt.request.max_tokens - asked.max_tokens)
            if blank or not (failures[Kind.ALL_REASONING] or attempt.last):
                raise Fault(Kind.ALL_REASONING)
        # A model that has done its work with tools may have nothing to add. Twice is believed.
        finished = failures[Kind.BLANK] and asked.messages and asked.messages[-1].role == "tool"
        if blank and answer.stop != "refusal" and not finished:
            raise Fault(Kind.BLANK)
        text = message.content.encode("utf-8", "replace").decode()  # JSON can hold half a character
        return Reply(replace(message, content=text), usage, answer.stop, answer.model or self.name)

    def _usage(self, counts: Counts) -> Usage:
        usd = prices.dollars(self.endpoint, counts)
        unpriced = counts.input + counts.output if usd is None else 0
        return Usage(counts.input, counts.output, counts.cache_read, usd or 0.0, unpriced)

    def _check_for_truncation(self, request: Request, reported: int) -> None:
        if self._dialect.hosted or not (context := truncated_context(request, reported)):
            return
        self._lessons.lower_context(context)
        if self._truncation_told.acquire(blocking=False):
            self._notify(
                tr(
                    "{server} truncated a prompt: it read {read} of about {sent} tokens. "
                    "Give it a larger context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size). "
                    "Until then, prompts are kept shorter.",
                    server=address_of(self.endpoint),
                    read=reported,
                    sent=estimate_request(request),
                )
            )

    def _announce(self, fault: Fault, pause: float) -> None:
        server, seconds = address_of(self.endpoint), f"{pause:.0f}"
        if fault.kind is Kind.RATE_LIMIT:
            self._notify(
                tr("{server} is limiting requests. Waiting {seconds} s.", server=server, seconds=seconds)
            )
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


def _completed_counts(answer: Answer, request: Request) -> Counts:
    """Estimate what the server left out, and keep its figures consistent: a budget rests on them."""
    counts = answer.counts
    read = counts.input if counts.input > 0 else estimate_request(request)
    guessed = request.max_tokens if answer.stop == "length" else estimate_message(answer.message)
    cache_read = min(max(counts.cache_read, 0), read)
    cache_write = min(max(counts.cache_write, 0), read - cache_read)
    return Counts(read, counts.output if counts.output > 0 else guessed, cache_read, cache_write)
