"""The audit trail: one numbered file for each event."""

import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from hive.storage.encoding import encode
from hive.storage.files import write_atomic
from hive.storage.records import DamagedRecord, Record, read_record

Kind = Literal["transition", "input", "model", "tool", "gate", "note", "spend"]
_NAME = re.compile(r"(\d+)-([a-z]+)(?:-(.+))?\.json")


class Event(Record, kw_only=True):
    number: int
    kind: Kind
    time: float
    key: str = ""  # names a step that must not be done twice
    task: str = ""
    summary: str = ""
    seconds: float = 0.0
    data: Any = None


class Audit:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: list[str] = []  # the files that `events` has passed over
        self._lock = threading.Lock()
        matches = filter(None, (_NAME.fullmatch(path.name) for path in folder.glob("*.json")))
        names = sorted(matches, key=lambda name: int(name[1]))
        self._files = {int(name[1]): (name[2], name[0]) for name in names}
        self.keys = {name[3]: int(name[1]) for name in names if name[3]}  # the latest event under each
        self._number = max(self._files, default=0)

    def next_number(self) -> int:
        with self._lock:
            self._number += 1
            return self._number

    def count_from(self, number: int) -> None:
        """The number of an event that has been lost is not given out again."""
        with self._lock:
            self._number = max(self._number, number)

    def write(self, event: Event, redact: Callable[[str], str] = str) -> None:
        name = "-".join(filter(None, (f"{event.number:06}", event.kind, event.key))) + ".json"
        text = redact(encode(event, indent=1).decode())
        try:
            write_atomic(self.folder / name, text, point=event.kind)
        finally:
            if (self.folder / name).exists():  # an error may come after the rename
                with self._lock:
                    self._files[event.number] = (event.kind, name)
                    self.keys |= {event.key: event.number} if event.key else {}

    def read(self, number: int) -> Event:
        return read_record(self.folder / self._files[number][1], Event)

    def events(self, *kinds: Kind, after: int = 0) -> Iterator[Event]:
        """Readable events in order. Callers that need every one check the numbers."""
        with self._lock:
            files = sorted(self._files.items())
        for number, (kind, name) in files:
            if number > after and (not kinds or kind in kinds):
                try:
                    yield self.read(number)
                except DamagedRecord:
                    self.damaged.append(name)

    def kind_of(self, key: str) -> str:
        return self._files[self.keys[key]][0] if key in self.keys else ""

    def drop_key(self, key: str) -> None:
        """The event stays, but can no longer be found by its key."""
        kind, name = self._files[number := self.keys[key]]
        renamed = (self.folder / name).rename(self.folder / f"{number:06}-{kind}.json")
        with self._lock:
            self._files[number] = (kind, renamed.name)
            del self.keys[key]
