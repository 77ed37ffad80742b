"""Values by key, in a file that threads and processes share. Losing it costs only time."""

import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_MOST_BYTES = 1_000_000_000
_UNUSED_SECONDS = 30 * 86_400
_WAIT_SECONDS = 5
_KEYS_PER_QUERY = 500
# Another process's lock, a full disk or a read-only folder: none says that the file is damaged.
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY)


class Cache:
    def __init__(self, file: Path) -> None:
        self.file = file

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = {}
        with self._forgiving(), closing(self._connect()) as database:
            for first in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[first : first + _KEYS_PER_QUERY]
                query = f"SELECT key, value, checksum FROM entries WHERE key IN ({','.join('?' * len(some))})"
                for key, value, checksum in database.execute(query, some).fetchall():
                    # SQLite notices damage to its own structure, but not to what it stores.
                    if (
                        isinstance(key, str)
                        and isinstance(value, bytes)
                        and checksum == _checksum(key, value)
                    ):
                        found[key] = value
        return found

    def put(self, values: Mapping[str, bytes]) -> None:
        rows = [(key, value, _checksum(key, value)) for key, value in values.items()]
        with self._forgiving():
            self._trim()
            with closing(self._connect()) as database, database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def _connect(self) -> sqlite3.Connection:
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(self.file, timeout=_WAIT_SECONDS)
        try:
            # The journal still undoes a killed write. After a power cut, damage is found and mended.
            database.execute("PRAGMA synchronous = OFF")
            database.execute(
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB, checksum INT)"
            )
        except sqlite3.Error:
            database.close()
            raise
        return database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _PASSING:
                _remove(self.file)
        except OSError:
            pass

    def _trim(self) -> None:
        """Start again when it has grown too large, and drop what other versions left."""
        for file in self.file.parent.glob("*.sqlite"):
            status = file.stat()
            abandoned = file != self.file and status.st_mtime < time.time() - _UNUSED_SECONDS
            if abandoned or status.st_size > _MOST_BYTES:
                _remove(file)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


def _remove(file: Path) -> None:
    for each in (file.with_name(f"{file.name}-journal"), file):
        with suppress(OSError):
            each.unlink()
