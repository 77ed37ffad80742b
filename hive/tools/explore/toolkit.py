from collections.abc import Callable
from pathlib import Path

from hive.repo.paths import Hidden, nothing_hidden, shown
from hive.repo.search import SearchError
from hive.tools.base import ToolError, Toolkit, tool
from hive.tools.explore.history import MOST_COMMITS, log
from hive.tools.explore.locating import cleaned, files_at, readable_file
from hive.tools.explore.matches import definitions_and_uses, search_page
from hive.tools.explore.outlines import file_outline, folder_outline
from hive.workspace.trees import Tree


class ExploreToolkit(Toolkit):
    """Search and outline a repository, with no checkout and without running any of its code.

    `tree` is asked at each call, so that it can follow a role's edits. `history` is the user's repository, whose
    log is shown up to the commit `start`. Files that are `hidden` are listed, but never read or searched.
    """

    def __init__(
        self,
        tree: Callable[[], Tree],
        *,
        history: Path | None = None,
        start: str = "",
        hidden: Hidden = nothing_hidden,
    ) -> None:
        self._tree = tree
        self._repository = history
        self._start = start
        self._hidden = hidden

    @tool()
    def search(self, pattern: str, path: str = "", offset: int = 0) -> str:
        """Find lines by regex. path: a folder, file or glob."""
        if offset < 0:
            raise ToolError("offset must be 0 or more.")
        tree = self._tree()
        name = cleaned(tree, path)
        files = [readable_file(tree, name, self._hidden)] if name in tree else files_at(tree, name)
        try:
            return search_page(tree, pattern, files, offset, self._hidden)
        except SearchError as error:
            raise ToolError(str(error)) from None

    @tool()
    def outline(self, path: str) -> str:
        """List a file's definitions with their lines, or a folder's files."""
        tree = self._tree()
        name = cleaned(tree, path)
        if name in tree:
            return file_outline(tree, readable_file(tree, name, self._hidden))
        return folder_outline(tree, name, files_at(tree, name), self._hidden)

    @tool()
    def find_symbol(self, name: str) -> str:
        """Show a name's definitions, then its uses."""
        try:
            return definitions_and_uses(self._tree(), name, self._hidden)
        except SearchError as error:
            raise ToolError(str(error)) from None

    @tool()
    def history(self, path: str = "", count: int = 10) -> str:
        """List the latest commits, of a path if given."""
        if count < 1:
            raise ToolError("count must be 1 or more.")
        if self._repository is None or not self._start:
            return "This project has no history."
        tree = self._tree()
        name = cleaned(tree, path)
        if lines := log(self._repository, self._start, name, min(count, MOST_COMMITS)):
            return "\n".join(lines)
        # Only now is a wrong path an error, since a deleted file has a history too.
        files_at(tree, name)
        return f"No commit has changed a file or folder called {shown(name)}."
