import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hive.errors import Stopped
from hive.i18n import tr
from hive.repo.editor import EditError, Editor, is_script
from hive.settings.load import load_settings
from hive.storage.files import write_atomic
from hive.tools.base import ToolError, Toolkit, tool
from hive.tools.file.listing import list_tree
from hive.tools.workbench import workspace_folder
from hive.workspace.paths import UnsafePath, clean_relative, inside

PAGE_CHARS = 30_000
MayWrite = Callable[[str], str | None]


class FileToolkit(Toolkit):
    """Read, write, edit and list the files of a workspace.

    `may_write` is given each path before it is written, and returns a refusal for the model or None.
    """

    def __init__(
        self,
        workspace: str | Path | None = None,
        max_read_bytes: int | None = None,
        max_write_bytes: int | None = None,
        *,
        may_write: MayWrite | None = None,
    ) -> None:
        if max_read_bytes is None:
            max_read_bytes = load_settings().tools.file_max_read_bytes
        if max_write_bytes is None:
            max_write_bytes = load_settings().tools.file_max_write_bytes
        self.workspace = workspace_folder(workspace)
        self.max_read_bytes = max_read_bytes
        self.max_write_bytes = max_write_bytes
        self._may_write, self._editor = may_write, Editor()
        self._as_given = Path(workspace or ".").expanduser().absolute()

    @tool()
    def file_read(self, path: str, offset: int = 0, limit: int = 500) -> str:
        """Read a text file: skip `offset` lines, then return up to `limit`."""
        if offset < 0 or limit < 1:
            raise ToolError("offset must be 0 or more, and limit 1 or more.")
        with _explained(path):
            text = self._view(path)
        if not text:
            return "(empty file)"
        lines = text.removesuffix("\n").split("\n")
        if offset >= len(lines):
            raise ToolError(f"{path} has only {len(lines)} lines.")
        page = "\n".join(lines[offset : offset + limit]) + "\n"
        if len(page) > PAGE_CHARS:
            whole_lines = page[: page.rfind("\n", 0, PAGE_CHARS) + 1]
            page = whole_lines or f"{page[:PAGE_CHARS]} [… the rest of this line is left out]\n"
        end = offset + page.count("\n")
        if end < len(lines):
            return f"{page}[Lines {offset + 1}-{end} of {len(lines)}. Go on with offset={end}.]"
        return page if text.endswith("\n") else page.removesuffix("\n")

    @tool()
    def file_write(self, path: str, content: str) -> str:
        """Create or replace a whole file. Folders are created as needed."""
        with _explained(path):
            name = self._writable(path)
            self._write(name, data := self._sized(self._editor.rewritten(self._old(name), content)))
        return f"Wrote {len(data)} bytes to {self._relative(path)}."

    @tool()
    def file_edit(self, path: str, old_text: str, new_text: str) -> str:
        """Replace old_text, which must occur exactly once in the file, with new_text."""
        if not old_text:
            raise ToolError("old_text is empty. To create or replace a whole file, use file_write.")
        if old_text.replace("\r\n", "\n") == new_text.replace("\r\n", "\n"):
            raise ToolError("old_text and new_text are the same, so nothing would change.")
        with _explained(path):
            name = self._writable(path)
            self._write(name, self._sized(self._editor.replaced(name, self._read(path), old_text, new_text)))
        return f"Edited {self._relative(path)}."

    @tool()
    def list_dir(self, path: str = ".", max_depth: int = 2) -> str:
        """List the files under a folder."""
        if max_depth < 1:
            raise ToolError("max_depth must be 1 or more.")
        with _explained(path):
            return list_tree(inside(self.workspace, self._relative(path)), self.workspace, max_depth)

    def _relative(self, path: str) -> str:
        for root in (self.workspace, self._as_given):
            if Path(path).is_relative_to(root):
                return Path(path).relative_to(root).as_posix()
        return path or "."

    def _view(self, path: str) -> str:
        return self._editor.view("", self._read(path))

    def _read(self, path: str) -> bytes:
        # Without O_NONBLOCK, opening a FIFO would wait for a writer.
        descriptor = os.open(inside(self.workspace, self._relative(path)), os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            _require_regular(status, path)
            if status.st_size > self.max_read_bytes:
                raise ToolError(f"{path} has {status.st_size} bytes. The limit is {self.max_read_bytes}.")
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                data = file.read(status.st_size)
        finally:
            os.close(descriptor)
        if b"\0" in data:
            raise ToolError(f"{path} is binary, or not UTF-8 text.")
        return data

    def _writable(self, path: str) -> str:
        """The real file behind a path. A link must not be a way around `may_write`."""
        name = clean_relative(self._relative(path))
        file = inside(self.workspace, name).resolve()
        for each in dict.fromkeys([name, real := file.relative_to(self.workspace).as_posix()]):
            if self._may_write and (refusal := self._may_write(each)):
                raise ToolError(refusal)
        if file.exists():
            _require_regular(file.stat(), path)
        return real

    def _old(self, name: str) -> bytes | None:
        file = self.workspace / name
        return file.read_bytes() if file.exists() and file.stat().st_size <= self.max_read_bytes else None

    def _sized(self, data: bytes) -> bytes:
        if len(data) > self.max_write_bytes:
            raise ToolError(f"That is {len(data)} bytes. The limit is {self.max_write_bytes}.")
        return data

    def _write(self, name: str, data: bytes) -> None:
        file = self.workspace / name
        mode = file.stat().st_mode & 0o777 if file.exists() else 0o777 if is_script(data) else 0o666
        if not mode & stat.S_IWUSR:
            raise ToolError(f"{file.name} is read-only.")
        write_atomic(file, data, point="tool_write", mode=mode)


def _require_regular(status: os.stat_result, path: str) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path} is {'a folder' if stat.S_ISDIR(status.st_mode) else 'not a regular file'}.")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    """Word a failure without the workspace's own path, which the model has no use for."""
    try:
        yield
    except (UnsafePath, UnicodeEncodeError) as error:
        raise ToolError(str(error)) from None
    except EditError as error:
        raise ToolError(f"{path} is unchanged: {error}") from None
    except FileNotFoundError:
        raise ToolError(f"{path} does not exist. list_dir shows what does.") from None
    except (FileExistsError, NotADirectoryError):
        raise ToolError(f"{path} needs a folder where there is a file.") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Stopped(tr("The disk is full. Free some space, then try again.")) from error
        raise ToolError(f"{path}: {error.strerror}.") from None
