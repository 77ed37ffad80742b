"""A build's steps, each done once: its result goes into the audit trail under a key, where a resume finds it."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec

from hive import progress
from hive.errors import StopFlag
from hive.progress import Progress
from hive.storage.audit import Audit, Event, Kind
from hive.storage.encoding import to_builtins
from hive.storage.files import is_disk_full
from hive.storage.records import DamagedRecord

T = TypeVar("T")
_ATTEMPT = re.compile(r"p\d+\.[^.]+\.a\d+(?=\.)")  # how the keys of one attempt's steps begin
_KEPT_AFTER_A_STOP = ("model", "spend", "note", "input")
_BALLAST_BYTES = 2_000_000


class Journal:
    def __init__(
        self,
        audit: Audit,
        *,
        redact: Callable[[str], str] = str,
        stop: StopFlag | None = None,
        on_event: Callable[[Event], None] | None = None,
        original: "Journal | None" = None,
    ) -> None:
        """A replay has an `original`, which answers for models and tools, but not for gates."""
        self.audit, self.stop = audit, stop or StopFlag()
        self._redact, self._on_event, self._original = redact, on_event, original
        self._ballast = audit.folder / ".ballast.tmp"
        self._ahead: dict[str, dict[str, int]] = {}  # by attempt: stored steps that this run has yet to reach
        for key, number in audit.keys.items():
            if attempt := _ATTEMPT.match(key):
                self._ahead.setdefault(attempt[0], {})[key] = number

    def record(
        self, kind: Kind, summary: str, data: Any = None, *, key: str = "", task: str = "", seconds: float = 0
    ) -> Event:
        if kind not in _KEPT_AFTER_A_STOP:
            self.raise_if_stopped()
        if kind != "gate" and (attempt := _ATTEMPT.match(key)):
            # After damage or a change of engine, what followed the old reply no longer fits the new one.
            for later in self._ahead.pop(attempt[0], {}):
                self.audit.drop_key(later)
        event = Event(
            number=self.audit.next_number(),
            kind=kind,
            time=time.time(),
            key=key,
            task=task,
            summary=self.redact(summary),
            seconds=round(seconds, 3),
            data=to_builtins(data),
        )
        self._write(event)
        if self._on_event:
            self._on_event(event)
        return event

    def note(self, message: str, key: str = "", task: str = "") -> None:
        """Tell the user something, on the record. With a key, it is said once in the build's life."""
        if not key or self.find(key, str) is None:
            self.record("note", message, message if key else None, key=key, task=task)

    def find(self, key: str, kind: type[T]) -> T | None:
        """A finished step's value. A step whose record is damaged counts as not done."""
        if number := self.audit.keys.get(key):
            with suppress(DamagedRecord, msgspec.ValidationError):
                value = msgspec.convert(self.audit.read(number).data, kind)
                if attempt := _ATTEMPT.match(key):
                    ahead = self._ahead.get(attempt[0], {})
                    self._ahead[attempt[0]] = {step: at for step, at in ahead.items() if at > number}
                return value
        if self._original and self._original.audit.kind_of(key) != "gate":
            return self._original.find(key, kind)
        return None

    def once(
        self, key: str, kind: type[T], compute: Callable[[], T], describe: Callable[[T], str], task: str = ""
    ) -> T:
        """Run a gate, unless its result is already on record."""
        if (stored := self.find(key, kind)) is not None:
            return stored
        started = time.monotonic()
        with self.running_gate(task):
            value = compute()
        self.record("gate", describe(value), value, key=key, task=task, seconds=time.monotonic() - started)
        return value

    @contextmanager
    def running_gate(self, task: str = "") -> Iterator[None]:
        """What commands print meanwhile is shown as this task's, without secrets."""
        self.raise_if_stopped()
        show = progress.listener.get() or (lambda _: None)
        show(Progress("activity", "gates", task))
        with progress.listening(lambda said: show(Progress(said.kind, self.redact(said.summary), task))):
            yield

    def redact(self, text: str) -> str:
        hidden = self._redact(text)
        return text if hidden == text else hidden  # an untouched message can still be translated

    def raise_if_stopped(self) -> None:
        if self.stop.error:
            raise self.stop.error

    @contextmanager
    def ballasted(self) -> Iterator[None]:
        """Hold some space, to give up for the replies that are on their way when the disk fills."""
        try:
            self._ballast.write_bytes(os.urandom(_BALLAST_BYTES))  # zeros might take no space
            yield
        finally:
            self._ballast.unlink(missing_ok=True)

    def _write(self, event: Event) -> None:
        try:
            self.audit.write(event, self.redact)
        except OSError as error:
            if not is_disk_full(error):
                raise
            self.stop.set(
                error
            )  # a test that fails from now on may fail for want of space, and must not count
            if event.kind not in _KEPT_AFTER_A_STOP:
                raise
            self._ballast.unlink(missing_ok=True)
            self.audit.write(event, self.redact)
