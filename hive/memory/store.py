"""HiveStore: agents, goals, schedules, tasks and alarms in one SQLite file."""

from pathlib import Path

from hive.memory.agents import Agents
from hive.memory.alarms import Alarms
from hive.memory.database import Database, Table, Transaction, reads
from hive.memory.goals import Goals
from hive.memory.schedules import Schedules
from hive.memory.schema import MIGRATIONS, database_in
from hive.memory.tasks import Tasks


class HiveStore(Table):
    """Safe to share between tasks, threads and processes. It holds nothing open, so it needs no closing.

    Operations are grouped by subject: `await store.tasks.get(agent_id, task_id)`. Without a path, this
    is the store that the daemon uses.
    """

    def __init__(self, db_path: Path | str | None = None) -> None:
        super().__init__(Database(db_path, MIGRATIONS) if db_path else database_in(None))
        self.agents = Agents(self.database)
        self.goals = Goals(self.database)
        self.schedules = Schedules(self.database)
        self.tasks = Tasks(self.database)
        self.alarms = Alarms(self.database)

    @reads
    def initialize(self, tx: Transaction) -> None:
        """Create or upgrade the file now. Any other operation would do so too."""
