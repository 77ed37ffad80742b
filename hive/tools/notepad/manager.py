"""Every agent's notepad."""

from pathlib import Path

from msgspec import Struct

from hive.memory.database import now
from hive.memory.schema import database_in

SHOWN_CHARS = 20_000


class _Entry(Struct):
    agent_id: str
    content: str
    created_at: str


class NotepadManager:
    def __init__(self, hive_dir: Path | str | None = None) -> None:
        self._database = database_in(hive_dir)

    def write(self, agent_id: str, content: str) -> None:
        with self._database.writing() as tx:
            tx.insert("notepads", _Entry(agent_id, content, now()))

    def read(self, agent_id: str) -> str:
        """The entries, oldest first. Of a long notepad, only the latest are shown."""
        with self._database.reading() as tx:
            entries = tx.rows(_Entry, "SELECT * FROM notepads WHERE agent_id = ? ORDER BY rowid", agent_id)
        shown: list[str] = []
        room = SHOWN_CHARS
        while entries and room > 0:
            entry = entries.pop()
            shown.append(f"[{entry.created_at}]\n{entry.content}")
            room -= len(shown[-1])
        if entries:
            shown.append(f"({len(entries)} earlier entries are not shown.)")
        return "\n\n".join(reversed(shown))

    def clear(self, agent_id: str) -> None:
        with self._database.writing() as tx:
            tx.run("DELETE FROM notepads WHERE agent_id = ?", agent_id)
