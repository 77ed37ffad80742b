"""The builds that have been handed to the daemon, in the order they came.

An entry may also be a job: a module that the daemon runs in a build's place, under the same caps.
"""

import sys
from pathlib import Path
from typing import Literal

import msgspec

from hive.builds.store import state_and_project
from hive.memory.database import Database
from hive.settings.paths import hive_home
from hive.storage.files import write_atomic
from hive.storage.locks import is_held

QueueState = Literal["queued", "running", "done", "failed", "waiting", "stopped", "error"]

JOB_PREFIX = "job-"
JOB_RESULT = "result.json"  # a job is done once its folder holds this

_MIGRATIONS = (
    """
    CREATE TABLE builds (
        build TEXT PRIMARY KEY, agent TEXT, project TEXT, state TEXT, crashes INTEGER, pid INTEGER)
    """,
)


class QueueEntry(msgspec.Struct, frozen=True):
    build: str
    agent: str
    project: str
    state: QueueState = "queued"
    crashes: int = 0
    pid: int | None = None


class BuildQueue:
    def __init__(self, hive_dir: Path) -> None:
        self._hive_dir, self.jobs_dir = hive_dir, hive_dir / "daemon" / "jobs"
        self._database = Database(hive_dir / "daemon" / "queue.db", _MIGRATIONS)

    def workspace(self, build: str) -> Path:
        return (self.jobs_dir if is_job(build) else self._hive_dir / "workspaces") / build

    def add(self, entry: QueueEntry) -> None:
        with self._database.writing() as tx:
            state = tx.value("SELECT state FROM builds WHERE build = ?", entry.build)
            if state not in ("queued", "running"):
                tx.run("DELETE FROM builds WHERE build = ?", entry.build)
                tx.insert("builds", entry)

    def add_job(self, entry: QueueEntry, module: str) -> None:
        """The module gets the job's name as its argument. It is run again after a crash, a stop or `withdraw`."""
        write_atomic(self.workspace(entry.build) / "module", module, point="job")
        (self.workspace(entry.build) / "withdrawn").unlink(missing_ok=True)
        self.add(entry)

    def job_command(self, job: str) -> list[str]:
        return [sys.executable, "-P", "-m", (self.workspace(job) / "module").read_text(), job]

    def withdraw(self, job: str) -> None:
        """Have the daemon interrupt it, and leave it until it is added again."""
        write_atomic(self.workspace(job) / "withdrawn", "", point="job")

    def is_withdrawn(self, build: str) -> bool:
        return is_job(build) and (self.workspace(build) / "withdrawn").exists()

    def entries(self) -> list[QueueEntry]:
        if not self._database.path.exists():
            return []
        with self._database.reading() as tx:
            return tx.rows(QueueEntry, "SELECT * FROM builds ORDER BY rowid")

    def record(self, build: str, state: QueueState, *, pid: int | None = None, crashed: bool = False) -> None:
        with self._database.writing() as tx:
            sql = "UPDATE builds SET state = ?, pid = ?, crashes = crashes + ? WHERE build = ?"
            tx.run(sql, state, pid, crashed, build)

    def forget(self, build: str) -> None:
        with self._database.writing() as tx:
            tx.run("DELETE FROM builds WHERE build = ?", build)

    def child_lock(self, build: str) -> Path:
        """Locked before the daemon's child exists and inherited by it, so no moment goes uncovered."""
        return self.workspace(build) / "queue.lock"

    def is_alive(self, build: str) -> bool:
        """Whether a process is at work on the build: a child of any daemon, or the user's own."""
        return is_held(self.child_lock(build)) or is_held(self.workspace(build) / "lock")

    def observe(self, entry: QueueEntry) -> QueueState:
        """The entry's state now. The record lags while no daemon runs, or after a resume by hand."""
        if self.is_alive(entry.build):
            return "running"
        return self.verdict(entry.build) or ("queued" if entry.state == "running" else entry.state)

    def verdict(self, build: str) -> QueueState | None:
        """`done` or `failed` if the build's own checkpoint says so, whoever ran it."""
        if is_job(build):
            is_done = (self.workspace(build) / JOB_RESULT).exists()
            return "done" if is_done else "stopped" if self.is_withdrawn(build) else None
        state, _ = state_and_project(self.workspace(build))
        return "done" if state == "DONE" else "failed" if state == "FAILED" else None


def is_job(name: str) -> bool:
    return name.startswith(JOB_PREFIX)


def is_queued(build: str) -> bool:
    """Whether the daemon has the build to run, or is running it."""
    queue = BuildQueue(hive_home())
    return any(
        each.build == build and queue.observe(each) in ("queued", "running") for each in queue.entries()
    )


def enqueue(build: str, *, project: str, agent: str = "default") -> None:
    """Hand the daemon a build whose workspace exists. The daemon need not be running yet.

    Builds with equal `project` run one at a time. A build that is queued or running is left as it is.
    """
    BuildQueue(hive_home()).add(QueueEntry(build, agent, project))
