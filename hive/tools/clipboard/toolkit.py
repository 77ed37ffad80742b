import asyncio
import logging
import os
import subprocess
import sys

from hive.i18n import tr
from hive.memory.semantic import SemanticMemory
from hive.memory.store import HiveStore
from hive.tools.base import ToolError, tool
from hive.tools.stateful import StatefulToolkit, not_found

SECONDS = 5
_COPY = {"darwin": ["pbcopy"], "linux": ["xclip", "-selection", "clipboard", "-in"]}
_PASTE = {"darwin": ["pbpaste"], "linux": ["xclip", "-selection", "clipboard", "-out"]}


class ClipboardToolkit(StatefulToolkit):
    """Copy to the system clipboard and read it, with pbcopy on macOS and xclip on Linux.

    `copy_task` needs `store`; `copy_note` and `copy_link` need `memory`.
    """

    def __init__(self, store: HiveStore | None = None, memory: SemanticMemory | None = None) -> None:
        self._store = store
        self._memory = memory

    @tool()
    async def copy_to_clipboard(self, text: str) -> str:
        """Copy text to the user's clipboard."""
        if sys.platform not in _COPY:
            return _unsupported()
        # xclip leaves a process behind to own the selection, which would hold a pipe open.
        await _run(_COPY[sys.platform], text.encode(errors="replace"), subprocess.DEVNULL)
        return f"Copied {len(text)} characters."

    @tool()
    async def read_clipboard(self) -> str:
        """Read the text on the user's clipboard."""
        if sys.platform not in _PASTE:
            return _unsupported()
        try:
            data = await _run(_PASTE[sys.platform], b"", subprocess.PIPE)
        except ToolError as error:
            return f"The clipboard is empty, or cannot be read. {error}"
        return data.decode(errors="replace") or "The clipboard is empty."

    @tool()
    async def copy_note(self, note_id: str) -> str:
        """Copy a knowledge note's content."""
        note = await self._notes().recall(note_id)
        if note is None:
            raise not_found("note", note_id)
        return await self.copy_to_clipboard(note.thought)

    @tool()
    async def copy_task(self, task_id: str) -> str:
        """Copy a task's description."""
        if self._store is None:
            raise ToolError("This clipboard was given no store, so it has no tasks.")
        task = await self._store.tasks.get(self._me, task_id)
        if task is None:
            raise not_found("task", task_id)
        return await self.copy_to_clipboard(task.description)

    @tool()
    async def copy_link(self, query: str) -> str:
        """Search saved links, and copy the URL of the best match."""
        links = await self._notes().search(query, 1, where={"type": "link"})
        if not links:
            raise not_found("link that matches", query)
        url = links[0].metadata["url"]
        return f"Found {url}\n{await self.copy_to_clipboard(url)}"

    def _notes(self) -> SemanticMemory:
        if self._memory is None:
            raise ToolError("This clipboard was given no memory, so it has no notes or links.")
        return self._memory


async def _run(argv: list[str], data: bytes, stdout: int) -> bytes:
    try:
        finished = await asyncio.to_thread(
            subprocess.run,
            argv,
            input=data,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "LC_ALL": "en_US.UTF-8"},  # pbcopy takes its encoding from the locale
            timeout=SECONDS,
        )
    except OSError:
        raise ToolError(f"{argv[0]} is not installed.") from None
    except subprocess.TimeoutExpired:
        raise ToolError(f"{argv[0]} did not answer within {SECONDS} seconds.") from None
    if finished.returncode:
        raise ToolError(f"{argv[0]} failed. There may be no display.")
    return finished.stdout


def _unsupported() -> str:
    logging.getLogger(__name__).warning(tr("The clipboard works only on macOS and Linux."))
    return "This system has no supported clipboard, so nothing was done."
