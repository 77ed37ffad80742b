"""A claimed task as the daemon stores it. A process from the queue does the work, and outlives the daemon."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from hive.builds.budget import Tally
from hive.builds.queue import JOB_PREFIX, JOB_RESULT, BuildQueue
from hive.integrations.remote.account import remote_dir
from hive.integrations.remote.messages import Claim, Task, digest
from hive.models.types import Usage
from hive.settings.paths import hive_home, workspaces_dir
from hive.storage.files import write_json

T = TypeVar("T")


class Order(Struct, frozen=True):
    """What is asked. Only `text` and `background` are the server's words."""

    server: str
    thread: str  # a name for this agent's place in the thread
    engine: str
    text: str
    background: str
    day: str
    allowance: int  # in tokens


class Start(Struct, frozen=True):
    """Where the build stood before the job touched it."""

    build: str
    moves: int = 0
    spent: Usage = field(default_factory=Usage)


class Result(Struct, frozen=True):
    reply: str = ""
    failure: str = ""


class Delivery(Struct, frozen=True):
    after: str  # the thread's last message before the reply was first sent
    is_confirmed: bool = False


_FILES: dict[type, str] = {
    Order: "order.json",
    Claim: "claim.json",
    Start: "start.json",
    Delivery: "reply.json",
    Result: JOB_RESULT,
}


class Job:
    def __init__(self, name: str) -> None:
        self.name, self.folder = name, BuildQueue(hive_home()).workspace(name)

    @classmethod
    def of(cls, server: str, task: Task) -> "Job":
        return cls(JOB_PREFIX + digest(server, task.task_id))

    def read(self, kind: type[T]) -> T | None:
        return _read(self.folder / _FILES[kind], kind)

    def has(self, kind: type) -> bool:
        return self.read(kind) is not None

    def write(self, record: Order | Claim | Start | Delivery | Result) -> None:
        path = self.folder / _FILES[type(record)]
        write_json(path, record, point=f"remote_{path.stem}")

    def drop_claim(self) -> None:
        (self.folder / _FILES[Claim]).unlink(missing_ok=True)

    def spent(self) -> Usage:
        """So far, with the worst case of any call that was cut off."""
        return _read(self.folder / "spent.json", Usage) or self._billed()

    def settle(self) -> None:
        """What the build spends from now on is another job's."""
        write_json(self.folder / "spent.json", self._billed(), point="remote_spent")

    def _billed(self) -> Usage:
        if not (start := self.read(Start)):
            return billed(self.folder)
        now = billed(workspaces_dir() / start.build)
        return Usage(*(max(getattr(now, n) - getattr(start.spent, n), 0) for n in Usage.__struct_fields__))


def all_jobs() -> Iterator[tuple[Job, Order]]:
    for folder in sorted(BuildQueue(hive_home()).jobs_dir.glob(f"{JOB_PREFIX}*")):
        if order := (job := Job(folder.name)).read(Order):
            yield job, order


def thread_dir(order: Order) -> Path:
    return remote_dir() / "threads" / order.thread


def billed(folder: Path) -> Usage:
    tally = _read(folder / "budget.json", Tally) or Tally()
    return tally.spent + tally.unconfirmed


def _read(path: Path, kind: type[T]) -> T | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return None
