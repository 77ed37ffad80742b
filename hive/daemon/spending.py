"""The cap on the tokens that all the daemon's agents together spend in a day."""

from datetime import date

from msgspec.structs import replace

from hive.errors import Stopped
from hive.i18n import tr
from hive.memory.database import Database, Table, Transaction, reads, writes
from hive.models.tokens import estimate_request
from hive.models.types import Request, Usage

SHORTEST_REPLY_TOKENS = 1024


def _today() -> str:
    return f"tokens {date.today()}"


class DailyMeter(Table):
    """Meters one request at a time. Its worst case is charged before it is sent, and corrected after.

    So concurrent agents cannot overshoot together, and a request cut off by a kill is still counted.
    """

    def __init__(self, database: Database, cap: int) -> None:
        super().__init__(database)
        self._cap = cap
        self._day = _today()
        self._reserved = 0

    @reads
    def spent(self, tx: Transaction) -> int:
        return tx.counter(_today())

    async def admit(self, request: Request) -> Request:
        return await self._reserve(request)

    def settle(self, request: Request, usage: Usage, *, wasted: bool) -> None:
        with self.database.writing() as tx:
            tx.count_up(self._day, usage.total_tokens - self._reserved)

    @writes
    def _reserve(self, tx: Transaction, request: Request) -> Request:
        self._day = _today()
        prompt = estimate_request(request)
        room = min(self._cap - tx.counter(self._day) - prompt, request.max_tokens)
        if room < min(request.max_tokens, SHORTEST_REPLY_TOKENS):
            raise Stopped(
                tr(
                    "Today's {cap} tokens have no room for another request. "
                    "Wait for tomorrow, or raise daemon.daily_tokens in hive.json.",
                    cap=self._cap,
                )
            )
        self._reserved = prompt + room
        tx.count_up(self._day, self._reserved)
        return replace(request, max_tokens=room)
