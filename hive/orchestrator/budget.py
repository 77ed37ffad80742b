"""The build's caps on tokens and dollars. Each call reserves its worst case before it is sent."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from hive.errors import Stopped
from hive.i18n import tr
from hive.models.tokens import estimate_request
from hive.models.types import Request, Usage
from hive.storage.audit import Audit, Event

Price = Callable[[int, int], float | None]
_SHORTEST_USEFUL_REPLY = 200


def usage_of(event: Event) -> Usage:
    """What a "model" or "spend" event cost."""
    return msgspec.convert((event.data["reply"] if event.kind == "model" else event.data)["usage"], Usage)


@dataclass(frozen=True)
class _Reservation:
    tokens: int
    usd: float
    shortened: bool


class Budget:
    def __init__(self, audit: Audit, tokens: int, usd: float | None) -> None:
        self.tokens, self.usd = tokens, usd
        self.spent = sum(map(usage_of, audit.events("model", "spend")), Usage())
        self._audit = audit
        self._lock = threading.Lock()
        self._reserved: dict[int, _Reservation] = {}
        self._underestimate = 0  # the most by which a server has counted more than HIVE did

    async def admit(self, request: Request, price: Price) -> Request:
        """Wait while other calls' reservations are in the way: most of each will come back."""
        while True:
            with self._lock:
                prompt = estimate_request(request) + self._underestimate
                by_tokens, by_dollars = self._room(prompt, request.max_tokens, price)
                room = min(by_tokens, by_dollars, request.max_tokens)
                if room == request.max_tokens or (not self._reserved and room >= _SHORTEST_USEFUL_REPLY):
                    admitted = replace(request, max_tokens=room)
                    usd = (price(prompt, room) or 0.0) if self.usd else 0.0
                    self._reserved[id(admitted)] = _Reservation(prompt + room, usd, room < request.max_tokens)
                    return admitted
                if not self._reserved:
                    raise self._spent_out(dollars=by_dollars < by_tokens)
            await asyncio.sleep(0.02)

    def settle(self, request: Request, usage: Usage, *, on_record: bool, role: str, task: str) -> None:
        """`on_record` says that a stored reply will account for this usage."""
        with self._lock:
            reservation = self._reserved.pop(id(request), None)
            self.spent += usage
            if on_record:
                self._underestimate = max(self._underestimate, usage.input_tokens - estimate_request(request))
        # A reply that the budget cut short is no fault of the model's, and must not use up an attempt.
        cut_short = bool(reservation and reservation.shortened and usage.output_tokens >= request.max_tokens)
        if usage.total_tokens and (cut_short or not on_record):
            summary = tr("{tokens:,} tokens spent outside any stored reply", tokens=usage.total_tokens)
            self._audit.record("spend", summary, {"role": role, "usage": usage}, task=task)
        if cut_short and on_record:
            raise self._spent_out(dollars=self.tokens - self.spent.total_tokens > request.max_tokens)

    def _room(self, prompt: int, wanted: int, price: Price) -> tuple[int, int]:
        """The reply tokens that each cap leaves."""
        reserved = self._reserved.values()
        by_tokens = self.tokens - self.spent.total_tokens - sum(each.tokens for each in reserved) - prompt
        if not self.usd or (reading := price(prompt, 0)) is None:
            return by_tokens, max(by_tokens, wanted)
        left = self.usd - self.spent.usd - sum(each.usd for each in reserved) - reading
        writing = (price(prompt, wanted) or reading) - reading
        return by_tokens, -1 if left < 0 else wanted if left >= writing else int(wanted * left / writing)

    def _spent_out(self, *, dollars: bool) -> Stopped:
        if dollars and self.usd:
            return Stopped(
                tr(
                    "The budget of ${cap:g} has no room for the next call (${spent:.4f} spent). "
                    "Go on with `hive resume --budget-usd {more:g}`.",
                    cap=self.usd,
                    spent=self.spent.usd,
                    more=self.usd * 2,
                )
            )
        return Stopped(
            tr(
                "The budget of {cap:,} tokens has no room for the next call ({spent:,} spent). "
                "Go on with `hive resume --budget-tokens {more}`.",
                cap=self.tokens,
                spent=self.spent.total_tokens,
                more=max(self.tokens * 2, 20_000),
            )
        )


@dataclass
class BudgetMeter:
    """The budget as one model or engine sees it."""

    budget: Budget
    price: Price
    stores_replies: bool = True
    role: str = ""
    task: str = ""

    async def admit(self, request: Request) -> Request:
        return await self.budget.admit(request, self.price)

    def settle(self, request: Request, usage: Usage, *, wasted: bool) -> None:
        role = self.role or request.headers.get("X-Hive-Role", "")
        self.budget.settle(
            request, usage, on_record=self.stores_replies and not wasted, role=role, task=self.task
        )
