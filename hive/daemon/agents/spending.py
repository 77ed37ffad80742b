"""The cap on the tokens that all the daemon's agents together spend in a day."""

from datetime import date

from hive.errors import Stopped
from hive.i18n import tr
from hive.memory.database import Database
from hive.models.budget import Budget
from hive.models.types import Usage


def spent_today(database: Database) -> int:
    with database.reading() as tx:
        return tx.counter(_today())


class DailyBudget(Budget):
    """One agent's view of the day's count, which holds the worst case of every call under way."""

    shortest_reply = 1024

    def __init__(self, database: Database, cap: int) -> None:
        super().__init__(cap)
        self._database, self._day, self._counted = database, _today(), 0

    def before_call(self) -> None:
        self._day, self._counted = _today(), spent_today(self._database)
        self.spent, self.unconfirmed = Usage(self._counted), Usage()

    def save(self, open_calls: Usage) -> None:
        total = (self.spent + open_calls).total_tokens
        with self._database.writing() as tx:
            tx.count_up(self._day, total - self._counted)
        self._counted = total

    def refusal(self, wanted: Usage, *, dollars: bool) -> Stopped:
        return Stopped(
            tr(
                "Today's {cap} tokens have no room for another request. "
                "Wait for tomorrow, or raise daemon.daily_tokens in hive.json.",
                cap=self.tokens,
            )
        )


def _today() -> str:
    return f"tokens {date.today()}"
