"""SemanticMemory: one agent's notes, found again by similarity."""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from governance.similarity import rank
from governance.vector_index import VectorIndex, available
from hive.errors import UsageError
from hive.i18n import tr
from hive.memory.database import Database, Table, Transaction, now, reads, writes
from hive.memory.folders import memory_folder
from hive.settings.install import install_command
from hive.settings.load import load_settings

Backend = Literal["tfidf", "chroma"]

_MIGRATIONS = (
    "CREATE TABLE notes (memory_id TEXT PRIMARY KEY, thought TEXT, metadata TEXT, created_at TEXT)",
)


class MemoryRecord(Struct, frozen=True):
    memory_id: str
    thought: str
    metadata: dict[str, Any]
    created_at: str
    score: float = 0.0  # set by `search`

    @property
    def searchable_text(self) -> str:
        tags = self.metadata.get("tags") or ""
        return f"{self.thought}\n{tags}".strip()


class _Row(Struct):
    memory_id: str
    thought: str
    metadata: str
    created_at: str

    def record(self) -> MemoryRecord:
        return MemoryRecord(self.memory_id, self.thought, json.loads(self.metadata), self.created_at)


class SemanticMemory(Table):
    """The notes live in SQLite, whichever backend ranks them: TF-IDF (the default) or "chroma".

    `where` keeps the notes whose metadata has the given values, as in `where={"type": "link"}`.
    """

    def __init__(self, hive_dir: Path | str, agent_id: str, backend: Backend | None = None) -> None:
        if backend not in (None, "tfidf", "chroma"):
            raise UsageError(tr("{backend!r} is no memory backend. Use tfidf or chroma.", backend=backend))
        self.agent_id = agent_id
        self.folder = memory_folder(hive_dir, agent_id)
        super().__init__(Database(self.folder / "notes.db", _MIGRATIONS))
        self._index = _vector_index(self.folder) if backend == "chroma" else None

    @writes
    def store(self, tx: Transaction, thought: str, metadata: dict[str, Any] | None = None) -> str:
        """Save a note, and return its id."""
        row = _Row(tx.new_id("note"), thought, json.dumps(metadata or {}), now())
        tx.insert("notes", row)
        return row.memory_id

    @reads
    def recall(self, tx: Transaction, memory_id: str) -> MemoryRecord | None:
        return _get(tx, memory_id)

    @writes
    def update(
        self,
        tx: Transaction,
        memory_id: str,
        thought: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> bool:
        """Replace the text, or the given metadata keys. The id and the time stay. False if there is none."""
        note = _get(tx, memory_id)
        if note is None:
            return False
        merged = json.dumps(note.metadata | (metadata or {}))
        sql = "UPDATE notes SET thought = coalesce(?, thought), metadata = ? WHERE memory_id = ?"
        return bool(tx.run(sql, thought, merged, memory_id))

    @writes
    def forget(self, tx: Transaction, memory_id: str) -> bool:
        return bool(tx.run("DELETE FROM notes WHERE memory_id = ?", memory_id))

    async def search(
        self, query: str, top_k: int = 5, *, where: Mapping[str, Any] | None = None
    ) -> list[MemoryRecord]:
        """The notes most like the query, by text and `tags`, best first."""
        return await asyncio.to_thread(self._search, query, max(top_k, 0), where)

    def recent(self, limit: int = 5, *, where: Mapping[str, Any] | None = None) -> list[MemoryRecord]:
        """The latest notes, newest first."""
        return [note for note in self._all() if _matches(note, where)][: max(limit, 0)]

    def count(self) -> int:
        with self.database.reading() as tx:
            return int(tx.value("SELECT count(*) FROM notes"))

    def _all(self) -> list[MemoryRecord]:
        with self.database.reading() as tx:
            return [row.record() for row in tx.rows(_Row, "SELECT * FROM notes ORDER BY rowid DESC")]

    def _search(self, query: str, top_k: int, where: Mapping[str, Any] | None) -> list[MemoryRecord]:
        notes = {note.memory_id: note for note in self._all()}
        texts = {memory_id: note.searchable_text for memory_id, note in notes.items()}
        if self._index:
            ranking = self._index.search("notes", texts, query, len(texts) if where else top_k)
        else:
            ids = list(texts)
            ranking = [(ids[index], score) for index, score in rank(query, list(texts.values()))]
        found = (replace(notes[memory_id], score=score) for memory_id, score in ranking)
        return [note for note in found if _matches(note, where)][:top_k]


def _vector_index(folder: Path) -> VectorIndex:
    if not available():
        raise UsageError(
            tr(
                "The chroma backend needs HIVE's memory extra. Install it with: {command}",
                command=install_command("memory"),
            )
        )
    return VectorIndex(folder / "chroma", load_settings().memory.embedding_model)


def _get(tx: Transaction, memory_id: str) -> MemoryRecord | None:
    row = tx.row(_Row, "SELECT * FROM notes WHERE memory_id = ?", memory_id)
    return row.record() if row else None


def _matches(note: MemoryRecord, where: Mapping[str, Any] | None) -> bool:
    return all(note.metadata.get(key) == value for key, value in (where or {}).items())
