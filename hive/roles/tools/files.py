"""The file tools, on a tree. A role that only reads and edits needs no checkout."""

from pathlib import Path

from hive.repo.editor import Editor
from hive.repo.paths import Hidden, real_name, shown
from hive.roles.replies.edits import writable_path
from hive.roles.working_copy import WorkingCopy
from hive.settings.schema import Tools
from hive.tools.base import ToolError, tool
from hive.tools.explore.locating import cleaned, files_at, readable_file
from hive.tools.file import FileToolkit
from hive.tools.file.listing import MAX_ENTRIES
from hive.workspace.worktrees import with_submodules


class TreeFileToolkit(FileToolkit):
    def __init__(self, copy: WorkingCopy, editor: Editor, hidden: Hidden, limits: Tools) -> None:
        super().__init__(
            None, limits.file_max_read_bytes, limits.file_max_write_bytes, may_write=copy.place.may_write
        )
        self._copy, self._editor, self._hidden = copy, editor, hidden

    @tool()
    def list_dir(self, path: str = ".", max_depth: int = 2) -> str:
        """List the files under a folder."""
        if max_depth < 1:
            raise ToolError("max_depth must be 1 or more.")
        tree = self._copy.tree
        depth = (folder := cleaned(tree, path)).count("/") + bool(folder) + max_depth
        found = {
            "/".join(names[:depth]) + "/" * (len(names) > depth)
            for names in (each.split("/") for each in files_at(tree, folder))
        }
        kept = sorted(sorted(found, key=lambda each: (each.rstrip("/").count("/"), each))[:MAX_ENTRIES])
        more = [f"[Only {MAX_ENTRIES} entries are shown. List a subfolder.]"] * (len(found) > MAX_ENTRIES)
        return "\n".join([*map(shown, kept), *more]) or "(empty)"

    def _relative(self, path: str) -> str:
        return real_name(path, self._copy.tree.entries)

    def _view(self, path: str) -> str:
        return self._editor.view(path, self._read(path))

    def _read(self, path: str) -> bytes:
        tree, environments = self._copy.tree, self._copy.place.environments
        tree = with_submodules(tree, environments.repository) if environments else tree
        name = tree.resolved(cleaned(tree, path))
        if name not in tree and self._copy.is_open and Path(self._copy.checkout().folder, name).is_file():
            raise ToolError(f"{shown(name)} is generated or ignored. Read it with shell_exec.")
        data = tree.content(readable_file(tree, name, self._hidden)) or b""
        if len(data) > self.max_read_bytes:
            raise ToolError(f"{path} has {len(data)} bytes. The limit is {self.max_read_bytes}.")
        if b"\0" in data:
            raise ToolError(f"{path} is binary, or not UTF-8 text.")
        return data

    def _writable(self, path: str) -> str:
        name = writable_path(self._copy.tree, self._relative(path))
        if self._hidden(name):
            raise ToolError(f"{shown(name)} may hold secrets. Only the user can change it.")
        if self._may_write and (refusal := self._may_write(name)):
            raise ToolError(refusal)
        return name

    def _old(self, name: str) -> bytes | None:
        return self._copy.tree.content(name)

    def _write(self, name: str, data: bytes) -> None:
        self._copy.write(name, data)
