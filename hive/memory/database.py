"""A versioned SQLite file. Every operation is one transaction on a connection of its own."""

import asyncio
import sqlite3
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec

from hive.errors import Stopped
from hive.i18n import tr

T = TypeVar("T")
P = ParamSpec("P")
S = TypeVar("S", bound="Table")

LOCK_WAIT_SECONDS = 60
_BOOKKEEPING = """
CREATE TABLE hive_schema (version INTEGER);
INSERT INTO hive_schema VALUES (0);
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
CREATE TABLE receipts (call TEXT PRIMARY KEY);
"""

# While this names a tool call, each change commits together with a receipt for that call. After a crash,
# the receipt tells for certain whether the call took effect.
current_call: ContextVar[str | None] = ContextVar("current_call", default=None)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Transaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, *values: object) -> int:
        """Execute a statement, and return how many rows it changed."""
        return self._execute(sql, values).rowcount

    def rows(self, kind: type[T], sql: str, *values: object) -> list[T]:
        return [msgspec.convert(dict(row), kind, strict=False) for row in self._execute(sql, values)]

    def row(self, kind: type[T], sql: str, *values: object) -> T | None:
        row = self._execute(sql, values).fetchone()
        return None if row is None else msgspec.convert(dict(row), kind, strict=False)

    def value(self, sql: str, *values: object) -> Any:
        row = self._execute(sql, values).fetchone()
        return None if row is None else row[0]

    def insert(self, table: str, record: msgspec.Struct) -> None:
        columns = record.__struct_fields__
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        self.run(sql, *msgspec.structs.astuple(record))

    def counter(self, name: str) -> int:
        return self.value("SELECT value FROM counters WHERE name = ?", name) or 0

    def count_up(self, name: str, by: int = 1) -> int:
        value = self.counter(name) + by
        self.run("INSERT OR REPLACE INTO counters VALUES (?, ?)", name, value)
        return value

    def new_id(self, kind: str) -> str:
        """`task-1`, `task-2`, …: short enough for a model to copy, and never given out twice."""
        return f"{kind}-{self.count_up(kind)}"

    def drop_receipts(self, goal_id: str) -> None:
        self.run("DELETE FROM receipts WHERE call GLOB ?", f"{goal_id}/*")

    def _execute(self, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        # A model's JSON can hold half of a surrogate pair, which has no UTF-8 form.
        storable = [v.encode(errors="replace").decode() if isinstance(v, str) else v for v in values]
        return self._connection.execute(sql, storable)


class Database:
    """`migrations[n]` takes the file from schema version n to n + 1. The file is made on first use."""

    def __init__(self, path: Path | str, migrations: Sequence[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._migrations = [_BOOKKEEPING + migrations[0], *migrations[1:]]

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._connect() as connection:
            connection.execute("BEGIN")
            yield Transaction(connection)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Writers take turns, so what the block reads stays true until it commits."""
        with self._connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            before = connection.total_changes
            yield Transaction(connection)
            if (call := current_call.get()) and connection.total_changes > before:
                connection.execute("INSERT OR IGNORE INTO receipts VALUES (?)", (call,))
            connection.execute("COMMIT")

    def has_receipt(self, call: str) -> bool:
        with self.reading() as tx:
            return bool(tx.value("SELECT 1 FROM receipts WHERE call = ?", call))

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, LOCK_WAIT_SECONDS, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
                if self._version(connection) < len(self._migrations):
                    self._migrate(connection)
                yield connection
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            raise Stopped(
                tr(
                    "Cannot use the database {path}: {error}. Check the path and the disk; "
                    "if the file is damaged, move it aside.",
                    path=self.path,
                    error=error,
                )
            ) from error

    def _version(self, connection: sqlite3.Connection) -> int:
        # Not PRAGMA user_version, which belongs to the host application if the file is its own.
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'hive_schema'").fetchone():
            return 0
        version: int = connection.execute("SELECT version FROM hive_schema").fetchone()[0]
        if version > len(self._migrations):
            raise Stopped(tr("{path} was written by a newer HIVE. Upgrade HIVE to use it.", path=self.path))
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another process may have got here first.
        for migration in self._migrations[self._version(connection) :]:
            for statement in migration.split(";"):  # executescript would commit, and drop the lock
                connection.execute(statement)
        connection.execute("UPDATE hive_schema SET version = ?", (len(self._migrations),))
        connection.execute("COMMIT")


class Table:
    """A group of operations on one database. See `reads` and `writes`."""

    def __init__(self, database: Database) -> None:
        self.database = database


_Method = Callable[Concatenate[S, Transaction, P], T]
_Operation = Callable[Concatenate[S, P], Coroutine[Any, Any, T]]


def reads(method: _Method[S, P, T]) -> _Operation[S, P, T]:
    """Turn `def f(self, tx, x)` into `async def f(self, x)`, run in a thread as one transaction."""
    return _in_thread(method, write=False)


def writes(method: _Method[S, P, T]) -> _Operation[S, P, T]:
    """Like `reads`, for a transaction that may change something."""
    return _in_thread(method, write=True)


def _in_thread(method: _Method[S, P, T], *, write: bool) -> _Operation[S, P, T]:
    async def operation(table: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        def transact() -> T:
            with table.database.writing() if write else table.database.reading() as tx:
                return method(table, tx, *args, **kwargs)

        return await asyncio.to_thread(transact)

    operation.__doc__ = method.__doc__
    return operation
