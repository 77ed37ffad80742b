"""Caps on tokens and dollars. Each call reserves its worst case before it is sent."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from hive.errors import Stopped
from hive.models.tokens import estimate_billed
from hive.models.types import Request, Usage

Price = Callable[[int, int], float | None]
_COUNTING_SLACK = 2  # servers differ on whether the last token counts


@dataclass(frozen=True)
class _Reservation:
    worst: Usage
    reply: Usage  # the part of that which is the reply's
    shortage: Stopped | None  # set where the reply's allowance had to be lowered


class Budget(ABC):
    """A subclass keeps the account: a build's in its workspace, and the daemon's in its database."""

    shortest_reply = 200  # a call with room for fewer tokens is not worth making

    def __init__(self, tokens: int, usd: float | None = None) -> None:
        self.tokens, self.usd = tokens, usd
        self.spent = Usage()
        self.unconfirmed = Usage()  # the worst case of calls whose end was never seen
        self.underestimate = 0  # the most by which a server has counted more than was reserved
        self._lock = threading.Lock()
        self._reserved: dict[int, _Reservation] = {}

    @abstractmethod
    def before_call(self) -> None:
        """Bring the account up to date, or raise to refuse the call."""

    @abstractmethod
    def save(self, open_calls: Usage) -> None:
        """Store `spent`, and the worst case of the calls that have not been settled."""

    @abstractmethod
    def refusal(self, wanted: Usage, *, dollars: bool) -> Stopped: ...

    async def admit(self, request: Request, price: Price) -> Request:
        """Wait while other calls' reservations are in the way: most of each will come back."""
        while True:
            self.before_call()
            with self._lock:
                prompt = estimate_billed(request) + self.underestimate
                by_tokens, by_dollars = self._room(prompt, request.max_tokens, price)
                room, shortage = min(by_tokens, by_dollars, request.max_tokens), None
                if room < request.max_tokens and not self._reserved:
                    wanted = _priced(prompt, request.max_tokens, price)
                    shortage = self.refusal(wanted, dollars=by_dollars < by_tokens)
                    if room < self.shortest_reply:
                        raise shortage
                if room == request.max_tokens or shortage:
                    admitted, worst = replace(request, max_tokens=room), _priced(prompt, room, price)
                    self.save(self._open_calls() + worst)
                    self._reserved[id(admitted)] = _Reservation(worst, _priced(0, room, price), shortage)
                    return admitted
            await asyncio.sleep(0.02)

    def settle(self, request: Request, usage: Usage, *, has_reply: bool) -> Stopped | None:
        """Returns the shortage if the budget cut the reply short, which is no fault of the model's."""
        with self._lock:
            reservation = self._reserved.pop(id(request), None)
            self.spent += usage
            if has_reply:
                beyond = usage.input_tokens + max(usage.output_tokens - request.max_tokens, 0)
                self.underestimate = max(self.underestimate, beyond - estimate_billed(request))
            elif reservation and usage.input_tokens and not usage.output_tokens:
                self.unconfirmed += reservation.reply  # it broke off, and the provider may have written on
            with suppress(OSError):  # the account still holds the worst case, and the reply must be stored
                self.save(self._open_calls())
        is_full = usage.output_tokens >= request.max_tokens - _COUNTING_SLACK
        return reservation.shortage if reservation and is_full else None

    def _open_calls(self) -> Usage:
        return sum((each.worst for each in self._reserved.values()), self.unconfirmed)

    def _room(self, prompt: int, wanted: int, price: Price) -> tuple[int, int]:
        """The reply tokens that each cap leaves."""
        taken = self.spent + self._open_calls()
        by_tokens = self.tokens - taken.total_tokens - prompt
        if self.usd and self.spent.usd >= self.usd:  # a provider's own figures count, listed or not
            return by_tokens, -1
        if not self.usd or (reading := price(prompt, 0)) is None:
            return by_tokens, max(by_tokens, wanted)
        left = self.usd - taken.usd - reading
        writing = (price(prompt, wanted) or reading) - reading
        return by_tokens, -1 if left < 0 else wanted if left >= writing else int(wanted * left / writing)


def _priced(prompt: int, reply: int, price: Price) -> Usage:
    return Usage(prompt, reply, usd=price(prompt, reply) or 0.0)


@dataclass
class BudgetMeter:
    """A budget as one model or engine sees it."""

    budget: Budget
    price: Price = lambda *tokens: None
    on_unstored: Callable[[Request, Usage], None] = lambda *spend: (
        None
    )  # for what no stored reply accounts for
    stores_replies: bool = True

    async def admit(self, request: Request) -> Request:
        return await self.budget.admit(request, self.price)

    def settle(self, request: Request, usage: Usage, *, wasted: bool) -> None:
        has_reply = self.stores_replies and not wasted
        shortage = self.budget.settle(request, usage, has_reply=has_reply)
        if usage.total_tokens and (shortage or not has_reply):
            self.on_unstored(request, usage)
        if shortage and has_reply:
            raise shortage
