"""CommsToolkit."""

from pathlib import Path

from msgspec import Struct

from hive.memory.database import now
from hive.memory.schema import database_in
from hive.text import one_line
from hive.tools.base import tool
from hive.tools.stateful import StatefulToolkit, storable


class _Letter(Struct):
    from_agent: str
    to_agent: str
    message: str
    created_at: str


class CommsToolkit(StatefulToolkit):
    """Plain messages between agents that share a hive directory (`path`, by default HIVE's home)."""

    def __init__(self, path: Path | str | None = None, agent_id: str = "") -> None:
        self._database = database_in(path)
        super().__init__(agent_id)

    @tool()
    def send_message(self, target_agent: str, message: str) -> str:
        """Leave a message in another agent's inbox."""
        target = storable("target_agent", target_agent).strip()
        with self._database.writing() as tx:
            tx.insert("letters", _Letter(self._me, target, storable("message", message), now()))
        return f"Message sent to {one_line(target)}."

    @tool()
    def read_inbox(self) -> str:
        """Read all the messages that other agents have sent you, oldest first."""
        with self._database.reading() as tx:
            sql = "SELECT * FROM letters WHERE to_agent = ? COLLATE NOCASE ORDER BY rowid"
            letters = tx.rows(_Letter, sql, self._me)
        lines = [f"[{letter.created_at}] {letter.from_agent}: {letter.message}" for letter in letters]
        return "\n".join(lines) or "No messages."
