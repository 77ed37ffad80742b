"""MemoryToolkit."""

from pathlib import Path

from hive.memory.schema import database_in
from hive.text import one_line
from hive.tools.base import tool
from hive.tools.stateful import StatefulToolkit, storable


class MemoryToolkit(StatefulToolkit):
    """Persistent key-value memory. `path` is the hive directory, by default HIVE's home."""

    def __init__(self, path: Path | str | None = None, agent_id: str = "") -> None:
        self._database = database_in(path)
        super().__init__(agent_id)

    @tool()
    def memory_set(self, key: str, value: str) -> str:
        """Store a value under a key, to retrieve it later."""
        fact = (self._me, storable("key", key), storable("value", value, required=False))
        with self._database.writing() as tx:
            tx.run("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", *fact)
        return f"Stored {one_line(key)!r}."

    @tool()
    def memory_get(self, key: str) -> str:
        """Retrieve the value stored under a key."""
        with self._database.reading() as tx:
            sql = "SELECT value FROM facts WHERE agent_id = ? AND key = ?"
            value: str | None = tx.value(sql, self._me, key)
            if value is not None:
                return value
            latest = "SELECT key FROM facts WHERE agent_id = ? ORDER BY rowid DESC LIMIT 20"
            keys = tx.value(f"SELECT group_concat(substr(key, 1, 60), ', ') FROM ({latest})", self._me)
        return f"Key {one_line(key)!r} not found. Your latest keys: {keys or 'none'}."
