"""Where a build stands. The audit trail holds each change to it, so a lost checkpoint can be rebuilt."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from hive.i18n import tr
from hive.models.types import Usage
from hive.orchestrator.machine import State
from hive.settings.schema import Orchestrator
from hive.storage.audit import Audit, Event, Kind
from hive.storage.files import write_json
from hive.storage.records import Brief, DamagedRecord, Launch, Record, RepositoryInfo, read_record


class Options(Struct):
    """The flags that a build keeps across resumes."""

    yes: bool = False
    model: str = ""
    base_url: str = ""
    engine: str = ""
    budget_tokens: int | None = None
    budget_usd: float | None = None
    out: str = ""
    checks: list[str] = []
    stack: str = ""
    thorough: bool = False
    no_sandbox: bool = False
    env: list[str] = []  # only the names
    allow_broken_tests: bool = False


class Version(Struct):
    """One request, and what was delivered for it."""

    request: str = ""  # empty for the first, which is the idea
    asked: float = 0.0
    answers: list[tuple[list[str], str]] = []
    start: str = ""  # the commit that it builds on
    follows: int = 0  # the version that this commit holds
    commit: str = ""
    branch: str = ""  # set where the work was delivered beside the user's, not into it
    summary: str = ""
    delivered: float = 0.0
    restores: int = 0  # set by a rollback
    repository: RepositoryInfo | None = None


class TaskProgress(Struct):
    status: Literal["pending", "running", "accepted", "dropped"] = "pending"
    attempt: int = 0
    disputes: int = 0
    inherits: int = 0  # the first so many accepted tasks are in its tree, besides its dependencies
    order: int = 0  # its place among the accepted


class Setback(Struct):
    summary: str
    detail: str = ""
    task: str = ""


class Checkpoint(Record, kw_only=True):
    build: str = ""
    state: State = State.IDLE
    event: int = 0  # the last event that it includes
    project: str = ""
    stopped: str = ""  # why the last run ended short of DONE and FAILED
    options: Options = field(default_factory=Options)
    limits: Orchestrator = field(default_factory=Orchestrator)
    small_model: bool = False
    stack: str = ""
    versions: list[Version] = []
    brief: Brief | None = None
    drafts: int = 0
    plan: int = 0
    replans: int = 0
    launch: Launch | None = None
    hint: str = ""
    answer: str = ""  # given with --answer, and not yet taken up
    setback: Setback | None = None
    current: str = ""
    tasks: dict[str, TaskProgress] = {}  # of the latest version
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    digest: str = ""

    @property
    def version(self) -> int:
        return len(self.versions)

    @property
    def max_retries(self) -> int:
        return self.limits.small_model_retries if self.small_model else self.limits.max_retries

    @property
    def max_replans(self) -> int:
        """A small model only plans the same again, so it gets more samples of the code instead."""
        return 0 if self.small_model else self.limits.max_replans

    @property
    def has_confirmed_brief(self) -> bool:
        return bool(self.brief and self.brief.confirmed_by and self.brief.version == self.version)

    def with_status(self, *statuses: str) -> list[str]:
        return [key for key, progress in self.tasks.items() if progress.status in statuses]

    @property
    def accepted(self) -> list[str]:
        return sorted(self.with_status("accepted"), key=lambda key: self.tasks[key].order)


class Step(Struct, omit_defaults=True):
    """A change to the checkpoint, as the audit trail holds it."""

    previous: int
    patch: dict[str, Any]
    source: State | None = None
    trigger: str = ""
    target: State | None = None


class Ledger:
    """Keeps the checkpoint. A change is real once its event is on disk; checkpoint.json follows."""

    def __init__(self, path: Path, audit: Audit) -> None:
        self._path, self._audit = path, audit
        self.reload()

    def reload(self) -> None:
        """Go by what is on disk. After an error in the middle of a write, nothing else can be trusted."""
        path, audit, self.damage = self._path, self._audit, ""
        try:
            stored = read_record(path, Checkpoint)
            if stored.digest != _digest(msgspec.json.decode(path.read_bytes())):
                raise DamagedRecord(tr("its checksum does not match"))
        except DamagedRecord as error:
            self.damage, stored = str(error), Checkpoint()
        self._saved: dict[str, Any] = _plain(stored)
        self._on_disk = stored.event
        audit.count_from(stored.event)
        for event, step in steps(audit, after=stored.event):
            self._saved = {**patched(self._saved, step.patch), "event": event.number}

    def restore(self) -> Checkpoint:
        """The checkpoint as last recorded, without any change that was not."""
        try:
            return msgspec.convert(self._saved, Checkpoint)
        except msgspec.ValidationError as error:
            raise broken_trail(self._audit, self._saved["event"]) from error

    def record(
        self, checkpoint: Checkpoint, kind: Kind, summary: str, task: str = "", trigger: str = ""
    ) -> None:
        before, after = self._saved, _plain(checkpoint)
        step = Step(before["event"], _difference(before, after))
        if trigger:
            step.source, step.trigger, step.target = State(before["state"]), trigger, checkpoint.state
        after["event"] = checkpoint.event = self._audit.record(kind, summary, step, task=task).number
        self._saved = after
        self.flush()

    def flush(self) -> None:
        if self._on_disk != self._saved["event"]:
            write_json(self._path, {**self._saved, "digest": _digest(self._saved)}, point="checkpoint")
            self._on_disk = self._saved["event"]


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


def _plain(checkpoint: Checkpoint) -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(checkpoint))
    return plain


def _digest(state: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode({**state, "digest": ""}, order="sorted")).hexdigest()[:16]
