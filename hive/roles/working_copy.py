"""The files that a role changes with its tools, as a tree that follows each call."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from msgspec.structs import replace

from hive.models.types import Message, ToolCall
from hive.recipes.checkouts import Checkout
from hive.recipes.environments import Environments
from hive.runtime.calls import RunCall
from hive.workspace.snapshots import snapshot
from hive.workspace.trees import Tree

_READ_ONLY = {"file_read", "list_dir", "git_status", "git_diff", "git_log"}
_NEED_NO_REPOSITORY = {"file_read", "file_write", "file_edit", "list_dir"}


@dataclass(frozen=True)
class Workplace:
    environments: Environments
    tree: Tree
    open: Callable[[Tree], AbstractContextManager[Checkout]]
    may_write: Callable[[str], str | None] | None = None  # None: what the role changes is not kept
    planned: Sequence[str] = ()  # kept even if the project ignores them
    is_finished: Callable[[Tree], bool] = lambda tree: False
    is_blank: bool = False  # there is nothing to list, edit or compare yet, so such tools are described later


class WorkingCopy:
    def __init__(self, place: Workplace, checkout: Checkout) -> None:
        self.checkout, self._place = checkout, place
        self.tree = self._on_disk = place.tree
        self.refusals: list[str] = []
        self._has_repository = False

    async def run(self, call: ToolCall, run: RunCall) -> Message:
        checkout, place = self.checkout, self._place
        self._catch_up(call)
        result = await run()
        self._catch_up(call)  # a sub-agent's stored steps may have moved the tree on
        content = checkout.without_paths(result.content)
        if call.name in _READ_ONLY:  # a file is shown as it is, or an edit to it would not fit
            return replace(result, content=content)
        if place.may_write:
            ignored, since = place.environments.recipe.ignored, checkout.worktree.laid_out
            self.tree, self.refusals = snapshot(checkout.folder, self.tree, ignored, place.planned, since)
            self._on_disk = self.tree
        return replace(result, content=checkout.masked(content))

    def _catch_up(self, call: ToolCall) -> None:
        """Steps that were read from the record have changed the tree, but not the checkout."""
        if self._on_disk.sha != self.tree.sha:
            self._place.environments.lay_out(self.checkout, self.tree)
            self._on_disk, self._has_repository = self.tree, False
        if not self._has_repository and call.name not in _NEED_NO_REPOSITORY:
            self.checkout.worktree.make_repository(self._place.tree)
            self._has_repository = True
