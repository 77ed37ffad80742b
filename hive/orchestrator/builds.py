"""A build's workspace: finding it, locking it, and the files in it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from hive.errors import Stopped, UsageError
from hive.i18n import tr
from hive.orchestrator.checkpoint import Checkpoint, Ledger
from hive.settings.paths import workspaces_dir
from hive.storage.audit import Audit
from hive.storage.files import write_json
from hive.storage.records import (
    AttemptResult,
    Brief,
    BuildRequest,
    DamagedRecord,
    PlannedTask,
    Review,
    Verification,
    read_record,
)
from hive.workspace.trees import TreeStore


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self.store = TreeStore(folder / "repo.git")
        self.checkpoint_path = folder / "checkpoint.json"
        self.best_work = folder / "best"
        # Tasks and results never change once the checkpoint refers to them.
        self.task = cache(lambda key: read_record(folder / f"tasks/{key}.json", PlannedTask))
        self.result = cache(
            lambda key, attempt: read_record(self._path("results", key, attempt), AttemptResult)
        )
        self.review = cache(lambda key, attempt: read_record(self._path("reviews", key, attempt), Review))

    @cached_property
    def request(self) -> BuildRequest:
        return read_record(self.folder / "request.json", BuildRequest)

    def audit(self) -> Audit:
        return Audit(self.folder / "audit")

    def checkpoint(self) -> Checkpoint:
        """Safe to call while the build runs."""
        return Ledger(self.checkpoint_path, self.audit()).restore()

    def brief(self, version: int) -> Brief:
        return read_record(self.folder / f"briefs/{version}.json", Brief)

    def verification(self, version: int) -> Verification | None:
        path = self.folder / f"results/verification-{version}.json"
        return read_record(path, Verification) if path.exists() else None

    def finished_result(self, key: str, attempt: int) -> AttemptResult | None:
        """An attempt whose result is missing or damaged runs again, from its stored steps."""
        with suppress(DamagedRecord):
            return self.result(key, attempt)
        return None

    def accepted_result(self, key: str, checkpoint: Checkpoint) -> AttemptResult:
        return self.result(key, self.review(key, checkpoint.tasks[key].attempt).accepted)

    def save(self, record: PlannedTask | AttemptResult | Review | Brief | Verification) -> None:
        match record:
            case PlannedTask():
                write_json(self.folder / f"tasks/{record.key}.json", record, point="task")
            case AttemptResult():
                write_json(self._path("results", record.task, record.attempt), record, point="result")
            case Review():
                write_json(self._path("reviews", record.task, record.attempt), record, point="review")
            case Brief():
                write_json(self.folder / f"briefs/{record.version}.json", record, point="brief")
                write_json(self.folder / "project_brief.json", record, point="brief")
            case Verification():
                write_json(
                    self.folder / f"results/verification-{record.version}.json", record, point="result"
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=1)  # `hive status` holds it for an instant
        except Timeout:
            raise Stopped(
                tr(
                    "Build {build} is running in another process. Follow it with `hive status {build} --wait`.",
                    build=self.id,
                )
            ) from None
        try:
            yield
        finally:
            lock.release()

    def is_running(self) -> bool:
        with suppress(Timeout), FileLock(self.folder / "lock", timeout=0.1):
            return False
        return True

    def _path(self, kind: str, key: str, attempt: int) -> Path:
        return self.folder / kind / f"{key}-{attempt}.json"


def new_build_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def all_builds() -> list[Build]:
    """Oldest first."""
    requests = [
        path for path in workspaces_dir().glob("*/request.json") if not path.parent.name.startswith(".")
    ]
    requests.sort(key=lambda path: (path.parent.name[:15], path.stat().st_mtime_ns))
    return [Build(path.parent) for path in requests]


def find_build(name: str | None) -> Build:
    """By its id, a unique start or end of that, or its project's name or folder.

    With no name it is the latest; inside a project, the latest of that project's.
    """
    builds = all_builds()
    if not name:
        if not builds:
            raise UsageError(tr('There is no build yet. Start one with `hive build "your idea"`.'))
        in_project = Path(".git").exists()
        return next((build for build in reversed(builds) if in_project and _delivers(build, ".")), builds[-1])
    found = [build for build in builds if build.id.startswith(name) or build.id.endswith(name)]
    found = found or [build for build in builds if _delivers(build, name)][-1:]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(tr("{name!r} fits several builds. `hive list` shows their ids.", name=name))
    raise UsageError(tr("There is no build {name!r}. `hive list` shows those that exist.", name=name))


def _delivers(build: Build, name: str) -> bool:
    with suppress(DamagedRecord):
        checkpoint = build.checkpoint()
        project = checkpoint.project or build.request.existing
        return project == str(Path(name).resolve()) or bool(
            checkpoint.brief and checkpoint.brief.name == name
        )
    return False
