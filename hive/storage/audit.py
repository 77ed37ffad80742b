"""The audit trail: one numbered file an event. It is also the journal that a resume reads."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from hive.storage.files import is_disk_full, write_atomic
from hive.storage.progress import reporting
from hive.storage.records import DamagedRecord, Record, read_record

T = TypeVar("T")
Kind = Literal["transition", "input", "model", "tool", "gate", "note", "spend"]
_NAME = re.compile(r"(\d+)-([a-z]+)(?:-(.+))?\.json")
_ATTEMPT = re.compile(r"p\d+\.[^.]+\.a\d+(?=\.)")  # how the keys of one attempt's steps begin
_PAID_FOR = ("model", "spend", "note", "input")
_BALLAST_BYTES = 2_000_000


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
        self.progress: Callable[[str, str], None] = lambda task, text: None  # of a long gate, likewise
        self.halted: BaseException | None = None  # once set, no more work is begun or judged
        self.damaged: list[str] = []  # the files that `events` has passed over
        self._lender = lender
        self._ballast = folder / ".ballast.tmp"
        self._redact = redact
        self._lock = threading.Lock()
        matches = filter(None, (_NAME.fullmatch(path.name) for path in folder.glob("*.json")))
        names = sorted(matches, key=lambda name: int(name[1]))
        self._files = {int(name[1]): (name[2], name[0]) for name in names}
        self._steps = {name[3]: int(name[1]) for name in names if name[3]}
        self._number = max(self._files, default=0)
        self._ahead: dict[str, dict[str, int]] = {}  # by attempt: stored steps that this run has yet to reach
        for key, number in self._steps.items():
            if attempt := _ATTEMPT.match(key):
                self._ahead.setdefault(attempt[0], {})[key] = number

    def record(
        self, kind: Kind, summary: str, data: Any = None, *, key: str = "", task: str = "", seconds: float = 0
    ) -> Event:
        if kind not in _PAID_FOR:
            self.raise_if_halted()
        if kind != "gate":
            self._abandon_steps_after(key)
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
        try:
            self._write(name, self._redact(text), kind)
        finally:
            if (self.folder / name).exists():  # an error may come after the rename
                with self._lock:
                    self._files[number] = (kind, name)
                    self._steps |= {key: number} if key else {}
        for listener in self.listeners:
            with suppress(OSError):  # a screen that has gone away does not stop the work
                listener(event)
        return event

    def find(self, key: str, kind: type[T]) -> T | None:
        """A finished step's value. A step whose record is damaged counts as not done."""
        if number := self._steps.get(key):
            with suppress(DamagedRecord, msgspec.ValidationError):
                value = msgspec.convert(self._read(number).data, kind)
                if attempt := _ATTEMPT.match(key):
                    ahead = self._ahead.get(attempt[0], {})
                    self._ahead[attempt[0]] = {step: at for step, at in ahead.items() if at > number}
                return value
        if self._lender and self._lender._kind_of(key) != "gate":
            return self._lender.find(key, kind)
        return None

    def once(
        self, key: str, kind: type[T], compute: Callable[[], T], describe: Callable[[T], str], task: str = ""
    ) -> T:
        """Run a gate, unless its result is already on record."""
        if (stored := self.find(key, kind)) is not None:
            return stored
        self.raise_if_halted()
        self.announce(task, "gates")
        started = time.monotonic()
        with reporting(lambda text: self.progress(task, text)):
            value = compute()
        self.record("gate", describe(value), value, key=key, task=task, seconds=time.monotonic() - started)
        return value

    def events(self, *kinds: Kind, after: int = 0) -> Iterator[Event]:
        """Readable events in order. Callers that need every one check the numbers."""
        with self._lock:
            files = sorted(self._files.items())
        for number, (kind, name) in files:
            if number > after and (not kinds or kind in kinds):
                try:
                    yield self._read(number)
                except DamagedRecord:
                    self.damaged.append(name)

    def stands(self, event: Event) -> bool:
        """Whether this is the event that a resume would find under its key."""
        return self._steps.get(event.key) == event.number

    def count_from(self, number: int) -> None:
        """The number of an event that has been lost is not given out again."""
        with self._lock:
            self._number = max(self._number, number)

    def raise_if_halted(self) -> None:
        if self.halted:
            raise self.halted

    @contextmanager
    def ballasted(self) -> Iterator[None]:
        """Hold some space, to give up for the replies that are on their way when the disk fills."""
        try:
            self._ballast.write_bytes(os.urandom(_BALLAST_BYTES))  # zeros might take no space
            yield
        finally:
            self._ballast.unlink(missing_ok=True)

    def _write(self, name: str, text: str, kind: Kind) -> None:
        try:
            write_atomic(self.folder / name, text, point=kind)
        except OSError as error:
            if not is_disk_full(error):
                raise
            # A test that fails from now on may fail for want of space, and must not count.
            self.halted = self.halted or error
            if kind not in _PAID_FOR:
                raise
            self._ballast.unlink(missing_ok=True)
            write_atomic(self.folder / name, text, point=kind)

    def _read(self, number: int) -> Event:
        return read_record(self.folder / self._files[number][1], Event)

    def _kind_of(self, key: str) -> str:
        return self._files[self._steps[key]][0] if key in self._steps else ""

    def _abandon_steps_after(self, key: str) -> None:
        """A new reply in the middle of a stored attempt voids what followed the old one.

        That happens when a record is damaged, or the engine has changed. The events stay, without their keys.
        """
        attempt = _ATTEMPT.match(key)
        for step, number in self._ahead.pop(attempt[0], {}).items() if attempt else ():
            kind, name = self._files[number]
            renamed = (self.folder / name).rename(self.folder / f"{number:06}-{kind}.json")
            with self._lock:
                self._files[number] = (kind, renamed.name)
                del self._steps[step]
