"""A build's account of what it has spent."""

from contextlib import suppress

import msgspec
from msgspec import field

from hive.errors import Stopped
from hive.i18n import english
from hive.models.budget import Budget
from hive.models.types import Usage
from hive.storage.audit import Event
from hive.storage.files import write_json
from hive.storage.journal import Journal
from hive.storage.records import DamagedRecord, Record, read_record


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


class BuildBudget(Budget):
    def __init__(
        self, journal: Journal, tokens: int, usd: float | None, at_least: Usage | None = None
    ) -> None:
        """The highest of the audit trail, the tally and `at_least` counts, so losing a file frees no money."""
        super().__init__(tokens, usd)
        self._journal, self._path = journal, journal.audit.folder.with_name("budget.json")
        try:
            tally = read_record(self._path, Tally)
        except DamagedRecord:
            tally = Tally()
        self.unconfirmed, self.underestimate = tally.unconfirmed, tally.underestimate
        recorded = sum(map(usage_of, journal.audit.events("model", "spend")), Usage())
        self.spent = max(recorded, tally.spent, at_least or Usage(), key=lambda usage: usage.total_tokens)
        if self.spent is not recorded:
            missing = (getattr(self.spent, n) - getattr(recorded, n) for n in Usage.__struct_fields__)
            self.record_spend(Usage(*missing), role="")

    def before_call(self) -> None:
        self._journal.raise_if_stopped()

    def save(self, open_calls: Usage) -> None:
        tally = Tally(spent=self.spent, unconfirmed=open_calls, underestimate=self.underestimate)
        write_json(self._path, tally, point="budget")

    def record_spend(self, usage: Usage, role: str, task: str = "", model: str = "") -> None:
        summary = english("{tokens:,} tokens spent outside any stored reply", tokens=usage.total_tokens)
        self._journal.record("spend", summary, {"role": role, "usage": usage, "model": model}, task=task)

    def refusal(self, wanted: Usage, *, dollars: bool) -> Stopped:
        """The cap that it suggests has room for the call, whatever the present cap is."""
        needed = self.spent + self.unconfirmed + wanted
        if dollars and self.usd:
            message = english(
                "The budget of ${cap:g} has no room for the next call. "
                "Go on with `hive resume --budget-usd {more:.2f}`.",
                cap=self.usd,
                more=max(2 * needed.usd, 0.01),
            )
        else:
            message = english(
                "The budget of {cap:,} tokens has no room for the next call. "
                "Go on with `hive resume --budget-tokens {more}`.",
                cap=self.tokens,
                more=round(2 * needed.total_tokens + 500, -3),
            )
        if self.unconfirmed.total_tokens:
            message += " " + english(
                "Calls that were cut off count at their worst case: {tokens:,} tokens.",
                tokens=self.unconfirmed.total_tokens,
            )
        return Stopped(message)
