"""A build's workspace: finding it, locking it, and the files in it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from hive.builds.checkpoint import Checkpoint
from hive.builds.ledger import read_checkpoint
from hive.builds.states import State
from hive.errors import HiveError, Stopped, UsageError
from hive.i18n import tr
from hive.settings.paths import workspaces_dir
from hive.storage.audit import Audit
from hive.storage.files import remove_tree, write_atomic, write_json
from hive.storage.locks import is_held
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
from hive.workspace.scratch import remove_scratch
from hive.workspace.trees import TreeStore

T = TypeVar("T")

# What the audit trail does not hold, and so is kept twice. The first pattern that matches names the record.
KEPT_TWICE: dict[str, type] = {
    "request.json": BuildRequest,
    "project_brief.json": Brief,
    "briefs/*.json": Brief,
    "tasks/*.json": PlannedTask,
    "results/verification-*.json": Verification,
    "results/*.json": AttemptResult,
    "reviews/*.json": Review,
}


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self.store = TreeStore(folder / "repo.git")
        self.checkpoint_path = folder / "checkpoint.json"
        self.best_work = folder / "best"
        self.failing_tests = folder / "failing-tests.patch"
        self.page, self.markdown = folder / "report.html", folder / "report.md"
        # Tasks and results never change once the checkpoint refers to them.
        self.task = cache(lambda key: self._read(f"tasks/{key}.json", PlannedTask))
        self.result = cache(lambda key, attempt: self._read(f"results/{key}-{attempt}.json", AttemptResult))
        self.review = cache(lambda key, attempt: self._read(f"reviews/{key}-{attempt}.json", Review))

    @cached_property
    def request(self) -> BuildRequest:
        return self._read("request.json", BuildRequest)

    def audit(self) -> Audit:
        return Audit(self.folder / "audit")

    def checkpoint(self) -> Checkpoint:
        """Safe to call while the build runs."""
        stored = read_checkpoint(self.checkpoint_path, self.audit())
        if not stored.checkpoint.versions:
            raise DamagedRecord(stored.damage)
        return stored.checkpoint

    def brief(self, version: int) -> Brief:
        return self._read(f"briefs/{version}.json", Brief)

    def verification(self, version: int) -> Verification | None:
        name = f"results/verification-{version}.json"
        is_stored = (self.folder / name).exists() or self._spare(name).exists()
        return self._read(name, Verification) if is_stored else None

    def finished_result(self, key: str, attempt: int) -> AttemptResult | None:
        """An attempt whose result is missing or damaged runs again, from its stored steps."""
        with suppress(DamagedRecord):
            return self.result(key, attempt)
        return None

    def attempts(self, key: str, count: int) -> list[AttemptResult]:
        return [self.result(key, number + 1) for number in range(count)]

    def accepted_results(self, checkpoint: Checkpoint) -> list[AttemptResult]:
        return [self.accepted_result(key, checkpoint) for key in checkpoint.accepted]

    def accepted_result(self, key: str, checkpoint: Checkpoint) -> AttemptResult:
        return self.result(key, self.review(key, checkpoint.tasks[key].attempt).accepted)

    def save(self, record: PlannedTask | AttemptResult | Review | Brief | Verification) -> None:
        match record:
            case PlannedTask():
                self._write(f"tasks/{record.key}.json", record, "task")
            case AttemptResult():
                self._write(f"results/{record.task}-{record.attempt}.json", record, "result")
            case Review():
                self._write(f"reviews/{record.task}-{record.attempt}.json", record, "review")
            case Brief():
                self._write(f"briefs/{record.version}.json", record, "brief")
                self._write("project_brief.json", record, "brief")
            case Verification():
                self._write(f"results/verification-{record.version}.json", record, "result")

    def sweep(self) -> None:
        """Remove what a killed process left."""
        self.store.sweep()
        for root in (*self.folder.glob("trees/*"), *self.folder.glob("replay/trees/*")):
            remove_scratch(root)
        for name in ("trees", "replay"):
            remove_tree(self.folder / name)
        for place in (".", "audit", "briefs", "tasks", "results", "reviews", "spare", "spare/*"):
            for leftover in self.folder.glob(f"{place}/.*.tmp"):
                leftover.unlink()

    def mend(self) -> list[str]:
        """Bring each record and its spare copy into line. Returns the records that had to be restored."""
        restored, spares, kinds = [], self.folder / "spare", dict[str, type]()
        for pattern, kind in KEPT_TWICE.items():
            names = [path.relative_to(self.folder) for path in self.folder.glob(pattern)]
            names += [path.relative_to(spares).with_suffix("") for path in spares.glob(f"{pattern}.bak")]
            kinds = dict.fromkeys(map(str, names), kind) | kinds
        for name, kind in sorted(kinds.items()):
            record, spare = self.folder / name, self._spare(name)
            if _is_sound(record, kind):
                if not spare.exists() or spare.read_bytes() != record.read_bytes():
                    write_atomic(spare, record.read_bytes(), point="spare")
            elif _is_sound(spare, kind):
                write_atomic(record, spare.read_bytes(), point="spare")
                restored.append(name)
        return restored

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.folder / "lock", thread_local=False)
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
        return is_held(self.folder / "lock")

    def _spare(self, name: str) -> Path:
        return self.folder / "spare" / f"{name}.bak"

    def _read(self, name: str, kind: type[T]) -> T:
        try:
            return read_record(self.folder / name, kind)
        except DamagedRecord:
            with suppress(DamagedRecord):
                return read_record(self._spare(name), kind)
            raise

    def _write(self, name: str, record: object, point: str) -> None:
        write_json(self.folder / name, record, point=point)
        write_json(self._spare(name), record, point="spare")


def _is_sound(path: Path, kind: type) -> bool:
    with suppress(DamagedRecord):
        return bool(read_record(path, kind))
    return False


def new_build_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def all_builds() -> list[Build]:
    """Oldest first."""
    created: dict[Path, int] = {}
    for name in ("request.json", "spare/request.json.bak"):
        for path in workspaces_dir().glob(f"[!.]*/{name}"):
            with suppress(FileNotFoundError):  # `hive cleanup` may be at work
                created.setdefault(path.parents[name.count("/")], path.stat().st_mtime_ns)
    return [Build(each) for each in sorted(created, key=lambda folder: (folder.name[:15], created[folder]))]


def find_build(name: str | None, *, with_versions: bool = False) -> Build:
    """By its id, a unique start or end of that, its project's name or folder, or its pull request's URL.

    With no name it is the latest; anywhere inside a project, the latest of that project's.
    `with_versions` passes over those of `hive verify`, unless one is named by its id or there is no other.
    """
    builds = all_builds()
    if not (name or builds):
        raise UsageError(tr('There is no build yet. Start one with `hive build "your idea"`.'))
    builds = builds if name else _nearest(builds) or builds
    made = [build for build in builds if not _only_judges(build)] if with_versions else []
    if not name:
        return (made or builds)[-1]
    found = [build for build in builds if build.id.startswith(name) or build.id.endswith(name)]
    found = found or [build for build in (*builds, *made) if _delivers(build, name)][-1:]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(tr("{name!r} fits several builds. `hive list` shows their ids.", name=name))
    raise UsageError(tr("There is no build {name!r}. `hive list` shows those that exist.", name=name))


def builds_linked_to(url: str | None) -> Iterator[tuple[Build, Checkpoint]]:
    """Those with an issue or a pull request in the repository at this address, or in any."""
    for build in all_builds():
        with suppress(HiveError):
            if (checkpoint := build.checkpoint()).forge and checkpoint.forge.url.lower() == (
                url or checkpoint.forge.url
            ).lower():
                yield build, checkpoint


def project_of(build: Build) -> Path | None:
    """None until a new project is delivered, unless --out has named its place."""
    with suppress(HiveError):
        checkpoint = build.checkpoint()
        if place := checkpoint.project or build.request.existing or checkpoint.options.out:
            return Path(place)
    return None


def is_here(build: Build) -> bool:
    return _depth(build) > 0


def _nearest(builds: list[Build]) -> list[Build]:
    depths = list(map(_depth, builds))
    deepest = max(depths, default=0)
    return [build for build, depth in zip(builds, depths, strict=True) if depth == deepest > 0]


def _depth(build: Build) -> int:
    """Of the build's deepest folder that holds the current one: its project, or the part that --in named."""
    with suppress(HiveError, OSError):  # the current folder may have been deleted
        if project := project_of(build):
            places = (place.resolve() for place in (project / build.request.folder, project))
            return next((len(place.parts) for place in places if Path.cwd().is_relative_to(place)), 0)
    return 0


def _only_judges(build: Build) -> bool:
    with suppress(HiveError):
        return build.checkpoint().only_judges
    return False


def _delivers(build: Build, name: str) -> bool:
    with suppress(HiveError):
        checkpoint = build.checkpoint()
        project = checkpoint.project or build.request.existing
        names = (checkpoint.brief and checkpoint.brief.name, checkpoint.forge and checkpoint.forge.pull_url)
        return project == str(Path(name).resolve()) or name in names
    return False


def state_and_project(folder: Path) -> tuple[str, str]:
    """Empty for a damaged build. `hive resume` is the one to explain what is wrong with it."""
    with suppress(HiveError, OSError):
        build = Build(folder)
        checkpoint = build.checkpoint()
        # A refusal is as finished as an approval: there is no work to go on with.
        is_refusal = checkpoint.only_judges and checkpoint.state is State.FAILED and build.verification(1)
        if checkpoint.state is State.DONE and (checkpoint.next_request or checkpoint.next_quote):
            return State.ARCHITECTING.value, checkpoint.project
        return (State.DONE if is_refusal else checkpoint.state).value, checkpoint.project
    return "", ""
