"""The build's caps on tokens and dollars. Each call reserves its worst case before it is sent."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec import field
from msgspec.structs import replace

from hive.errors import Stopped
from hive.i18n import tr
from hive.models.tokens import estimate_request
from hive.models.types import Request, Usage
from hive.storage.audit import Audit, Event
from hive.storage.files import write_json
from hive.storage.records import DamagedRecord, Record, read_record

Price = Callable[[int, int], float | None]
_SHORTEST_USEFUL_REPLY = 200
_COUNTING_SLACK = 2  # servers differ on whether the last token counts


def usage_of(event: Event) -> Usage:
    """What a "model" or "spend" event cost."""
    with suppress(KeyError, TypeError, msgspec.ValidationError):
        return msgspec.convert((event.data["reply"] if event.kind == "model" else event.data)["usage"], Usage)
    return Usage()


class Tally(Record, kw_only=True):
    """The build's bill, were the process to die now. It is on disk before a call is sent."""

    spent: Usage = field(default_factory=Usage)
    unconfirmed: Usage = field(default_factory=Usage)  # the worst case of calls whose end was never seen
    underestimate: int = 0  # the most by which a server has counted more than HIVE reserved


@dataclass(frozen=True)
class _Reservation:
    worst: Usage
    reply: Usage  # the part of that which is the reply's
    shortage: Stopped | None  # set where the reply's allowance had to be lowered


class Budget:
    def __init__(self, audit: Audit, tokens: int, usd: float | None, at_least: Usage | None = None) -> None:
        """The trail, the tally and `at_least` each witness the spending, so losing a file frees no money."""
        self.tokens, self.usd = tokens, usd
        self._audit, self._path = audit, audit.folder.with_name("budget.json")
        self._lock = threading.Lock()
        self._reserved: dict[int, _Reservation] = {}
        try:
            tally = read_record(self._path, Tally)
        except DamagedRecord:
            tally = Tally()
        self.unconfirmed, self._underestimate = tally.unconfirmed, tally.underestimate
        recorded = sum(map(usage_of, audit.events("model", "spend")), Usage())
        self.spent = max(recorded, tally.spent, at_least or Usage(), key=lambda usage: usage.total_tokens)
        if self.spent is not recorded:
            missing = (getattr(self.spent, n) - getattr(recorded, n) for n in Usage.__struct_fields__)
            self._record_spend(Usage(*missing), role="", task="")

    async def admit(self, request: Request, price: Price) -> Request:
        """Wait while other calls' reservations are in the way: most of each will come back."""
        while True:
            self._audit.raise_if_halted()
            with self._lock:
                prompt = estimate_request(request) + self._underestimate
                by_tokens, by_dollars = self._room(prompt, request.max_tokens, price)
                room, shortage = min(by_tokens, by_dollars, request.max_tokens), None
                if room < request.max_tokens and not self._reserved:
                    wanted = _priced(prompt, request.max_tokens, price)
                    shortage = self._spent_out(wanted, dollars=by_dollars < by_tokens)
                    if room < _SHORTEST_USEFUL_REPLY:
                        raise shortage
                if room == request.max_tokens or shortage:
                    admitted = replace(request, max_tokens=room)
                    reservation = _Reservation(
                        _priced(prompt, room, price), _priced(0, room, price), shortage
                    )
                    self._write_tally(reservation.worst)
                    self._reserved[id(admitted)] = reservation
                    return admitted
            await asyncio.sleep(0.02)

    def settle(self, request: Request, usage: Usage, *, on_record: bool, role: str, task: str) -> None:
        """`on_record` says that a stored reply will account for this usage."""
        with self._lock:
            reservation = self._reserved.pop(id(request), None)
            self.spent += usage
            if on_record:
                beyond = usage.input_tokens + max(usage.output_tokens - request.max_tokens, 0)
                self._underestimate = max(self._underestimate, beyond - estimate_request(request))
            elif reservation and usage.input_tokens and not usage.output_tokens:
                self.unconfirmed += reservation.reply  # it broke off, and the provider may have written on
            with suppress(OSError):  # the tally on disk holds the worst case, and the reply must be stored
                self._write_tally(Usage())
        # A reply that the budget cut short is no fault of the model's, and must not use up an attempt.
        is_full = usage.output_tokens >= request.max_tokens - _COUNTING_SLACK
        shortage = reservation.shortage if reservation and is_full else None
        if usage.total_tokens and (shortage or not on_record):
            self._record_spend(usage, role, task)
        if shortage and on_record:
            raise shortage

    def _record_spend(self, usage: Usage, role: str, task: str) -> None:
        summary = tr("{tokens:,} tokens spent outside any stored reply", tokens=usage.total_tokens)
        self._audit.record("spend", summary, {"role": role, "usage": usage}, task=task)

    def _open_calls(self) -> Usage:
        return sum((each.worst for each in self._reserved.values()), self.unconfirmed)

    def _write_tally(self, about_to_send: Usage) -> None:
        unconfirmed = self._open_calls() + about_to_send
        tally = Tally(spent=self.spent, unconfirmed=unconfirmed, underestimate=self._underestimate)
        write_json(self._path, tally, point="budget")

    def _room(self, prompt: int, wanted: int, price: Price) -> tuple[int, int]:
        """The reply tokens that each cap leaves."""
        taken = self.spent + self._open_calls()
        by_tokens = self.tokens - taken.total_tokens - prompt
        if not self.usd or (reading := price(prompt, 0)) is None:
            return by_tokens, max(by_tokens, wanted)
        left = self.usd - taken.usd - reading
        writing = (price(prompt, wanted) or reading) - reading
        return by_tokens, -1 if left < 0 else wanted if left >= writing else int(wanted * left / writing)

    def _spent_out(self, wanted: Usage, *, dollars: bool) -> Stopped:
        """The cap that it suggests has room for the call, whatever the present cap is."""
        needed = self.spent + self.unconfirmed + wanted
        if dollars and self.usd:
            message = tr(
                "The budget of ${cap:g} has no room for the next call. "
                "Go on with `hive resume --budget-usd {more:.2f}`.",
                cap=self.usd,
                more=max(2 * needed.usd, 0.01),
            )
        else:
            message = tr(
                "The budget of {cap:,} tokens has no room for the next call. "
                "Go on with `hive resume --budget-tokens {more}`.",
                cap=self.tokens,
                more=round(2 * needed.total_tokens + 500, -3),
            )
        if self.unconfirmed.total_tokens:
            message += " " + tr(
                "Calls that were cut off count at their worst case: {tokens:,} tokens.",
                tokens=self.unconfirmed.total_tokens,
            )
        return Stopped(message)


def _priced(prompt: int, reply: int, price: Price) -> Usage:
    return Usage(prompt, reply, usd=price(prompt, reply) or 0.0)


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
