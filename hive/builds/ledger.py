"""Reading and recording a build's checkpoint. The audit trail holds each change, so a lost one can be rebuilt."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from hive.builds.checkpoint import Checkpoint
from hive.builds.states import State
from hive.i18n import tr
from hive.storage.audit import Audit, Event
from hive.storage.encoding import decode, to_builtins
from hive.storage.files import write_json
from hive.storage.journal import Journal
from hive.storage.records import DamagedRecord, read_record


class Step(Struct, omit_defaults=True):
    """A change to the checkpoint, as the audit trail holds it."""

    previous: int
    patch: dict[str, Any]
    source: State | None = None
    trigger: str = ""
    target: State | None = None


class Stored(NamedTuple):
    checkpoint: Checkpoint
    on_disk: int  # the last event that checkpoint.json includes
    damage: str  # what is wrong with that file


def read_checkpoint(path: Path, audit: Audit) -> Stored:
    """checkpoint.json, brought up to the audit trail."""
    try:
        stored, damage = read_record(path, Checkpoint), ""
        if stored.digest != _digest(decode(path.read_bytes(), dict[str, Any])):
            raise DamagedRecord(tr("its checksum does not match"))
    except DamagedRecord as error:
        stored, damage = Checkpoint(), str(error)
    state = to_builtins(stored)
    for event, step in steps(audit, after=stored.event):
        state = {**patched(state, step.patch), "event": event.number}
    try:
        return Stored(msgspec.convert(state, Checkpoint), stored.event, damage)
    except msgspec.ValidationError as error:
        raise broken_trail(audit, state["event"]) from error


class Ledger:
    """The one writer of a checkpoint. A change is real once its event is on disk; checkpoint.json follows."""

    def __init__(self, path: Path, journal: Journal) -> None:
        self._path, self._journal = path, journal
        self.reload()

    def reload(self) -> None:
        """Go by what is on disk. After an error in the middle of a write, nothing else can be trusted."""
        self.checkpoint, self._on_disk, self.damage = read_checkpoint(self._path, self._journal.audit)
        self._state = to_builtins(self.checkpoint)
        self._journal.audit.count_from(self._on_disk)

    def record(self, checkpoint: Checkpoint, summary: str, task: str = "", trigger: str = "") -> None:
        """With a trigger, the change is a transition."""
        before, after = self.checkpoint, to_builtins(checkpoint) | {"event": self.checkpoint.event}
        step = Step(before.event, _difference(self._state, after))
        if trigger:
            step.source, step.trigger, step.target = before.state, trigger, checkpoint.state
        event = self._journal.record("transition" if trigger else "input", summary, step, task=task)
        self.checkpoint, self._state = checkpoint.changed(event=event.number), after | {"event": event.number}
        self.flush()

    def flush(self) -> None:
        if self._on_disk != self.checkpoint.event:
            write_json(self._path, {**self._state, "digest": _digest(self._state)}, point="checkpoint")
            self._on_disk = self.checkpoint.event


def steps(audit: Audit, after: int = 0) -> Iterator[tuple[Event, Step]]:
    """The changes that followed event `after`. Each names the one before it, so a gap cannot pass."""
    for event in audit.events("transition", "input", after=after):
        try:
            step = msgspec.convert(event.data, Step)
        except msgspec.ValidationError:
            continue
        if step.previous != after:
            raise broken_trail(audit, step.previous)
        after = event.number
        yield event, step


def broken_trail(audit: Audit, number: int) -> DamagedRecord:
    return DamagedRecord(
        tr(
            "Event {number} in {folder} is missing or damaged, so the build's course cannot be read from "
            "there. Restore it from a backup. The model's replies are still in that folder.",
            number=number,
            folder=audit.folder,
        )
    )


def patched(state: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    tasks = {**state["tasks"], **patch.get("tasks", {})}
    return {**state, **patch, "tasks": {key: value for key, value in tasks.items() if value is not None}}


def _difference(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """Only what changed, and of the tasks only those that did, so that the trail grows with the work."""
    patch = {name: value for name, value in after.items() if before[name] != value}
    if "tasks" in patch:
        old, new = before["tasks"], after["tasks"]
        changed = {key: task for key, task in new.items() if old.get(key) != task}
        patch["tasks"] = changed | dict.fromkeys(sorted(old.keys() - new.keys()))
    return patch


def _digest(state: dict[str, Any]) -> str:
    text = json.dumps({**state, "digest": ""}, ensure_ascii=False).encode(errors="replace")
    return hashlib.sha256(msgspec.json.encode(json.loads(text), order="sorted")).hexdigest()[:16]
