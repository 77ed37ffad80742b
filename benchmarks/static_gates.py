"""What the gates that only read code make of commits that a project has merged. None should be rejected.

python -m benchmarks.static_gates REPOSITORY... [--count N] [--skip N]

Each commit is judged as `hive verify` would: its task lists every changed file, and the recipe comes from
its parent. The repositories are only read, nothing in them is run, and no model is asked.
The exit status is 1 if a commit is rejected.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from hive.gates.candidate import Candidate, RequiredChecks, Submission
from hive.gates.examples.reading import UserChecks
from hive.gates.order import GATES
from hive.gates.static import inspection
from hive.gates.static.scope import Scope
from hive.recipes.detection import detect
from hive.recipes.ecosystems import OTHER, ecosystem
from hive.recipes.environments import Environments, Project
from hive.storage.records import Failure, PlannedTask, ProtectedChange
from hive.workspace.git import GitError, git
from hive.workspace.trees import Tree, TreeStore


@dataclass(frozen=True)
class Judged:
    commit: str
    failures: list[Failure]
    doubts: list[str]
    protected: list[ProtectedChange]
    seconds: float


def judged(commit: str, base: Tree, head: Tree, message: str) -> Judged:
    detected = detect(base)
    recipe = detected.recipe([each[0] for each in detected.candidates] or [ecosystem(OTHER).defaults])
    task = PlannedTask(key="T1", id="T1", title=message, files=list(head.changes_since(base)))
    started = time.monotonic()
    work = Scope(task, recipe, base, {}).judge(head)
    candidate = Candidate(
        cast(Environments, Project(recipe)),  # these gates set nothing up
        base.overlay(work.changes),
        base,
        RequiredChecks(UserChecks()),
        base,
        message,
        Submission(task, work, may_be_empty=not task.files),
    )
    failures = [gate(candidate) for gate in GATES if gate.__module__ == inspection.__name__]
    seconds = time.monotonic() - started
    return Judged(commit, list(filter(None, failures)), candidate.result.doubts, work.protected, seconds)


def latest(repository: Path, count: int, skip: int) -> Iterator[Judged]:
    """Merges are passed over, and so is a first commit, which has nothing to be compared with."""
    objects = git(repository, "rev-parse", "--path-format=absolute", "--git-path", "objects", as_user=True)
    wanted = ("--no-merges", "--min-parents=1", f"--max-count={count}", f"--skip={skip}", "HEAD")
    with tempfile.TemporaryDirectory() as folder:
        store = TreeStore(Path(folder))
        store.create()
        Path(folder, "objects/info/alternates").write_text(f"{objects}\n")
        for commit in git(repository, "rev-list", *wanted, as_user=True).split():
            message = git(store.folder, "log", "-1", "--format=%B", commit)
            try:
                yield judged(commit, store.tree_of(f"{commit}^"), store.tree_of(commit), message)
            except GitError as error:  # a partial clone lacks some files
                print(f"Not judged: {repository} {commit[:8]}: {error}")


def findings(result: Judged) -> Iterator[str]:
    yield from (f"REJECTED ({failure.gate}) {failure.summary}" for failure in result.failures)
    yield from (f"doubt {doubt}" for doubt in result.doubts)
    yield from (f"ruling ({change.what}) {change.label}" for change in result.protected)


def summary(results: Sequence[Judged]) -> str:
    doubts, rulings = [len(each.doubts) for each in results], [len(each.protected) for each in results]
    return (
        f"{len(results)} commits, {sum(bool(each.failures) for each in results)} rejected, "
        f"{sum(map(bool, doubts))} with doubts ({sum(doubts)} in all), "
        f"{sum(map(bool, rulings))} need rulings ({sum(rulings)} in all), "
        f"slowest {max((each.seconds for each in results), default=0):.1f} s"
    )


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repositories", nargs="+", type=Path, metavar="REPOSITORY")
    parser.add_argument("--count", type=int, default=20, metavar="N", help="commits from each repository")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="pass over the latest N")
    arguments = parser.parse_args(words)
    everything: list[Judged] = []
    for repository in arguments.repositories:
        try:
            results = list(latest(repository, arguments.count, arguments.skip))
        except GitError as error:
            parser.error(str(error))
        span = f" ({results[0].commit[:8]} back to {results[-1].commit[:8]})" if results else ""
        print(f"{repository}{span}: {summary(results)}", flush=True)
        for result in results:
            for line in findings(result):
                print(f"  {result.commit[:8]} {line}")
        everything += results
    print(f"All: {summary(everything)}")
    return int(any(each.failures for each in everything))


if __name__ == "__main__":
    sys.exit(main())
