"""KnowledgeToolkit."""

import asyncio
from pathlib import Path
from typing import Any

from hive.memory.semantic import Backend, MemoryRecord, SemanticMemory
from hive.settings.paths import hive_home
from hive.text import clip
from hive.tools.base import ToolError, tool
from hive.tools.stateful import StatefulToolkit, not_found, storable, whole_number

MAX_RESULTS = 1000
SHOWN_CHARS = 4000


class KnowledgeToolkit(StatefulToolkit):
    """Searchable notes in a shared `memory`, or in the agent's own folder under `memory_dir`."""

    def __init__(
        self,
        memory: SemanticMemory | None = None,
        memory_dir: Path | str | None = None,
        agent_id: str = "",
        backend: Backend | None = None,
    ) -> None:
        self._shared = memory
        self._memory_dir = Path(memory_dir or hive_home()).expanduser().absolute()
        self._backend = backend
        super().__init__(agent_id)

    @property
    def _memory(self) -> SemanticMemory:
        return self._shared or SemanticMemory(self._memory_dir, self._me, self._backend)

    @tool()
    async def save_note(self, content: str, tags: str = "") -> str:
        """Save a note to your knowledge base.

        Args:
            tags: Separated by commas.
        """
        note_id = await self._memory.store(
            storable("content", content), {"type": "note", "tags": _tags(tags)}
        )
        return f"Saved {note_id}."

    @tool()
    async def search_notes(self, query: str, limit: str = "5") -> str:
        """Search your notes by topic or keywords."""
        notes = await self._memory.search(storable("query", query), whole_number("limit", limit, MAX_RESULTS))
        return "\n".join(map(_line, notes)) or "No notes match."

    @tool()
    async def list_recent_notes(self, limit: str = "10") -> str:
        """List your latest notes, newest first."""
        notes = await asyncio.to_thread(self._memory.recent, whole_number("limit", limit, MAX_RESULTS))
        return "\n".join(map(_line, notes)) or "No notes yet."

    @tool()
    async def delete_note(self, note_id: str) -> str:
        """Delete a note."""
        if not await self._memory.forget(note_id):
            raise not_found("note", note_id)
        return f"Deleted {note_id}."

    @tool()
    async def update_note(self, note_id: str, content: str = "", tags: str = "") -> str:
        """Change a note's content or tags. One left empty stays as it is."""
        thought = storable("content", content) if content else None
        metadata = {"tags": _tags(tags)} if tags else None
        if thought is None and metadata is None:
            raise ToolError("Give new content or new tags.")
        if not await self._memory.update(note_id, thought, metadata):
            raise not_found("note", note_id)
        return f"Updated {note_id}."

    def query_recent(self, limit: int = 10) -> list[dict[str, Any]]:
        """The latest notes, newest first, for a host application."""
        return [
            {
                "id": note.memory_id,
                "content": note.thought,
                "tags": note.metadata.get("tags", ""),
                "created_at": note.created_at,
            }
            for note in self._memory.recent(limit)
        ]


def _tags(tags: str) -> str:
    parts = storable("tags", tags, required=False).replace("，", ",").split(",")
    return ", ".join(filter(None, map(str.strip, parts)))


def _line(note: MemoryRecord) -> str:
    tags = f" [{note.metadata['tags']}]" if note.metadata.get("tags") else ""
    return f"- {note.memory_id} ({note.created_at[:10]}){tags}: {clip(note.thought, SHOWN_CHARS)}"
