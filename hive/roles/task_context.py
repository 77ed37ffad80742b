"""What the roles of one attempt at one task share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from hive.recipes.checkouts import Checkout, InstallError
from hive.recipes.environments import Environments
from hive.repo.excerpts import Excerpt
from hive.roles.exploration import Exploration
from hive.roles.runner import RoleRunner
from hive.roles.working_copy import Workplace
from hive.storage.records import PlannedTask
from hive.workspace.trees import Tree

T = TypeVar("T")
_SMALL_FILES = 4_000  # characters, in all


@dataclass(frozen=True)
class TaskContext(RoleRunner):
    environments: Environments
    task: PlannedTask
    key: str  # how the keys of its steps begin
    installable: Tree  # lends its dependencies while the task's own cannot be installed

    def once(self, step: str, kind: type[T], compute: Callable[[], T], describe: Callable[[T], str]) -> T:
        return self.services.journal.once(f"{self.key}.{step}", kind, compute, describe, self.task.key)

    def unexplored(
        self, explored: Exploration, tree: Tree, paths: Iterable[str], query: str, room: int
    ) -> list[Excerpt]:
        """What the Planner cannot have read, being newer, and the small files that it passed over."""
        seen, paths = self.services.store.tree(explored.tree), [tree.resolved(path) for path in paths]
        files = self.excerpts(tree, (path for path in paths if path not in seen), query, room)
        old = (path for path in paths if path in seen and not explored.holds(tree.text(path)))
        return files + [each for each in self.excerpts(tree, old, query, _SMALL_FILES) if each.whole]

    def workplace(
        self, tree: Tree, may_write: Callable[[str], str | None] | None, **options: Any
    ) -> Workplace:
        planned = [*self.task.files, self.task.tests]
        return Workplace(tree, self.environments, self.set_up, may_write, planned, **options)

    @contextmanager
    def set_up(self, tree: Tree) -> Iterator[Checkout]:
        with ExitStack() as held:
            try:
                checkout = held.enter_context(self.environments.set_up(tree))
            except InstallError:
                checkout = held.enter_context(self.environments.set_up(self.installable))
                checkout.worktree.lay_out(tree)
            yield checkout

    @contextmanager
    def set_up_offline(self, tree: Tree) -> Iterator[Checkout]:
        with self.set_up(tree) as checkout:
            yield checkout.offline()
