"""The files that a role works on, as a tree that follows each call. A checkout is made only once a command runs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from hive.recipes.checkouts import Checkout
from hive.recipes.environments import Environments
from hive.repo.editor import with_contents
from hive.storage.faults import fault_point
from hive.storage.files import write_atomic
from hive.workspace.paths import inside
from hive.workspace.snapshots import passed_over, snapshot
from hive.workspace.trees import EXECUTABLE, Tree
from hive.workspace.watching import Watcher


@dataclass(frozen=True)
class Workplace:
    tree: Tree
    environments: Environments | None = None  # None: no command can be run
    open: Callable[[Tree], AbstractContextManager[Checkout]] | None = None  # by default, a set-up of the tree
    may_write: Callable[[str], str | None] | None = None  # None: anything, since nothing is kept
    planned: Sequence[str] = ()  # kept even if the project ignores them
    head: Tree | None = None  # what `git diff` compares with, if not the tree
    declare: Callable[[Tree, Sequence[str], bool], Tree] | None = None  # adds packages, for a role that may


class WorkingCopy:
    def __init__(self, place: Workplace) -> None:
        self.place, self.tree = place, place.tree
        self.refusals: list[str] = []
        self.is_pinned = False  # other toolkits know the checkout's folder, so it has to stay
        self._held = ExitStack()
        self._checkout: Checkout | None = None
        self._watcher: Watcher | None = None
        self._on_disk = self._set_up_for = place.tree
        self._unsettled: set[str] | None = set()  # touched paths with a refusal, to be looked at again

    @property
    def is_open(self) -> bool:
        return self._checkout is not None

    def checkout(self) -> Checkout:
        """Holding the tree, with its packages installed. Raises InstallError."""
        environments = self.place.environments
        assert environments
        if self._checkout and self._set_up_for.sha != self.tree.sha and not self.is_pinned:
            if any(map(environments.recipe.is_manifest, self.tree.changes_since(self._set_up_for))):
                self.close()
            self._set_up_for = self.tree
        if not self._checkout:
            self._checkout = self._held.enter_context((self.place.open or environments.set_up)(self.tree))
            self._set_up_for = self.tree
            self._settle(self._checkout)
        elif self._on_disk.sha != self.tree.sha:  # steps from the record change the tree, but no checkout
            environments.lay_out(self._checkout, self.tree)
            self._settle(self._checkout)
        return self._checkout

    def write(self, path: str, data: bytes) -> None:
        is_current = self._on_disk.sha == self.tree.sha
        fault_point("tool_write.before")
        self.tree = with_contents(self.tree, {path: data})
        fault_point("tool_write.after")
        if self._checkout and is_current:
            mode = 0o777 if self.tree.entries[path].startswith(EXECUTABLE) else 0o666
            write_atomic(inside(self._checkout.folder, path), data, mode=mode)
            self._on_disk = self.tree

    def read_back(self) -> None:
        """Take in what commands have changed."""
        checkout, place = self._checkout, self.place
        if not (checkout and place.environments and self._watcher) or self._on_disk.sha != self.tree.sha:
            return
        touched = self._watcher.touched()
        only = None if touched is None or self._unsettled is None else touched | self._unsettled
        ignored, since = place.environments.recipe.ignored, checkout.worktree.laid_out
        self.tree, self.refusals = snapshot(checkout.folder, self.tree, ignored, place.planned, since, only)
        self._on_disk, self._unsettled = self.tree, only if self.refusals else set()

    def tidy(self, output: str) -> str:
        return self._checkout.tidy(output) if self._checkout else output

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._checkout = self._watcher = None
        self._held.close()

    def _settle(self, checkout: Checkout) -> None:
        assert self.place.environments
        checkout.worktree.make_repository(self.place.head or self.place.tree)
        if self._watcher:
            self._watcher.close()
        ignored = self.place.environments.recipe.ignored
        self._watcher = Watcher(checkout.folder, passed_over(self.tree, ignored, self.place.planned))
        self._on_disk, self._unsettled = self.tree, set()
