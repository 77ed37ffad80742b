"""The audit trail: one numbered file an event. It is also the journal that a resume reads."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from hive.storage.files import write_atomic
from hive.storage.records import DamagedRecord, Record, read_record

T = TypeVar("T")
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
    def __init__(
        self, folder: Path, redact: Callable[[str], str] = str, lender: "Audit | None" = None
    ) -> None:
        """A replay has a `lender`: the trail that answers for models and tools, but not for gates."""
        self.folder = folder
        self.listeners: list[Callable[[Event], None]] = []
        self.announce: Callable[[str, str], None] = lambda task, activity: None  # shown, never stored
        self._lender = lender
        self._redact = redact
        self._lock = threading.Lock()
        matches = filter(None, (_NAME.fullmatch(path.name) for path in folder.glob("*.json")))
        names = sorted(matches, key=lambda name: int(name[1]))
        self._files = {int(name[1]): (name[2], name[0]) for name in names}
        self._steps = {name[3]: name[0] for name in names if name[3]}
        self._number = max(self._files, default=0)

    def record(
        self, kind: Kind, summary: str, data: Any = None, *, key: str = "", task: str = "", seconds: float = 0
    ) -> Event:
        with self._lock:
            self._number = number = self._number + 1
        event = Event(
            number=number,
            kind=kind,
            time=time.time(),
            key=key,
            task=task,
            summary=self._redact(summary),
            seconds=round(seconds, 3),
            data=msgspec.to_builtins(data),
        )
        name = "-".join(filter(None, (f"{number:06}", kind, key))) + ".json"
        text = msgspec.json.format(msgspec.json.encode(event), indent=1).decode()
        write_atomic(self.folder / name, self._redact(text), point=kind)
        with self._lock:
            self._files[number] = (kind, name)
            if key:
                self._steps[key] = name
        for listener in self.listeners:
            listener(event)
        return event

    def find(self, key: str, kind: type[T]) -> T | None:
        """A finished step's value. A step whose record is damaged counts as not done."""
        if name := self._steps.get(key):
            with suppress(DamagedRecord, msgspec.ValidationError):
                return msgspec.convert(read_record(self.folder / name, Event).data, kind)
        if self._lender and "-gate-" not in self._lender._steps.get(key, ""):
            return self._lender.find(key, kind)
        return None

    def once(
        self, key: str, kind: type[T], compute: Callable[[], T], describe: Callable[[T], str], task: str = ""
    ) -> T:
        """Run a gate, unless its result is already on record."""
        if (stored := self.find(key, kind)) is not None:
            return stored
        self.announce(task, "gates")
        started = time.monotonic()
        value = compute()
        self.record("gate", describe(value), value, key=key, task=task, seconds=time.monotonic() - started)
        return value

    def events(self, *kinds: Kind, after: int = 0) -> Iterator[Event]:
        """Readable events in order. Callers that need every one check the numbers."""
        with self._lock:
            files = sorted(self._files.items())
        for number, (kind, name) in files:
            if number > after and (not kinds or kind in kinds):
                with suppress(DamagedRecord):
                    yield read_record(self.folder / name, Event)
