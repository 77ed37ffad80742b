"""How each contender takes a task in a repository, and hands a patch in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.contenders import Contender, Job, hive_build, mini
from benchmarks.judging import environments_for, judge
from benchmarks.results import Verdict
from benchmarks.tasks import Instance, fetch_past, patch_between, tree_at
from hive.errors import Stopped
from hive.recipes.cache import digest, kept_checkout
from hive.recipes.checkouts import InstallError
from hive.storage.files import remove_tree, write_atomic
from hive.text import one_line
from hive.workspace.git import git
from hive.workspace.snapshots import snapshot

PATCH = "patch.diff"


@dataclass(frozen=True)
class Task:
    instance: Instance
    source: Path
    commit: str
    examples: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.instance.instance_id

    @property
    def words(self) -> str:
        return self.instance.problem_statement

    @property
    def terms(self) -> str:
        return digest(self.commit, self.words)

    def contender(self, name: str) -> Contender:
        def run(job: Job) -> bool | None:
            patch, claimed = CONTENDERS[name](self, job)
            write_atomic(job.folder / PATCH, patch, point="benchmark")
            return claimed

        return run

    def judging_terms(self, folder: Path) -> str:
        return digest(self.instance, (folder / PATCH).read_bytes())

    def judge(self, folder: Path) -> Verdict:
        return judge(self.instance, self.source, self.commit, (folder / PATCH).read_bytes())

    @contextmanager
    def workplace(self, tool: str) -> Iterator[Path]:
        """An empty folder, at the same path every time: HIVE's caches go by a repository's path.

        No other task or tool has it, so no cache holds anything of a later commit or a rival's work.
        """
        with kept_checkout(f"race-{digest(tool, self.name, self.commit)}", "") as home:
            remove_tree(folder := home / "work")
            folder.mkdir()
            yield folder
            remove_tree(folder)


Work = tuple[bytes, bool | None]  # a patch, and whether the contender says that it is done


def by_hive(task: Task, job: Job, flags: Sequence[str] = ()) -> Work:
    with task.workplace("hive") as folder:
        fetch_past(task.source, task.commit, clone := folder / "project")
        git(clone, "reset", "-q", "--hard")
        outcome = hive_build(job, "--in", str(clone), *flags)
        work = base = tree_at(clone, task.commit, folder / "store")
        if branch := outcome.get("branch"):
            work = tree_at(clone, git(clone, "rev-parse", f"refs/heads/{branch}"), folder / "store")
        elif best := outcome.get("best_work"):
            work, _ = snapshot(Path(best), base, ())
        return patch_between(base, work), outcome.get("state") == "DONE"


def by_mini(task: Task, job: Job) -> Work:
    """It works in a checkout that HIVE's recipe has set up, with the real history."""
    with task.workplace("mini") as folder, ExitStack() as held:
        base = tree_at(task.source, task.commit, folder / "store")
        environments = environments_for(str(folder), task.source, task.commit, base)
        try:
            checkout = held.enter_context(environments.set_up(base))
        except InstallError as error:
            job.notes.append(
                f"it had only the toolchain, since the set-up fails: {one_line(str(error), 160)}"
            )
            checkout = held.enter_context(environments.check_out(base))
        remove_tree(checkout.folder / ".git")
        fetch_past(task.source, task.commit, checkout.folder)
        # From here on the checkout's own git settings are a model's, so git is not run in it.
        before, _ = snapshot(checkout.folder, base, environments.recipe.ignored)
        claimed = mini(job, checkout)
        after, refusals = snapshot(checkout.folder, before, environments.recipe.ignored)
        job.notes.extend(refusals[:3])
        return patch_between(base, base.overlay(after.changes_since(before))), claimed


def by_reference(task: Task, job: Job) -> Work:
    if not task.instance.patch:
        raise Stopped("the task has no reference patch")
    return task.instance.patch.encode(), None


CONTENDERS: dict[str, Callable[[Task, Job], Work]] = {
    "hive": by_hive,
    "hive-quick": partial(by_hive, flags=["--quick"]),
    "mini": by_mini,
    "reference": by_reference,
    "unchanged": lambda task, job: (b"", None),
}
