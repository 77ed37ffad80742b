"""What an orchestrator and an attempt's process say to each other.

The process greets in JSON, which any release can read. Once both are known to run the same code, they
speak in pickles: the Orders, then Calls and their CallResults, and at last one Ending.
"""

import hashlib
import io
import pickle
import sys
import threading
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from msgspec import Struct

from hive.attempts.spec import AttemptSpec
from hive.cluster.bundles import Courier
from hive.engines.choice import Engines
from hive.errors import HiveError
from hive.storage.records import AttemptResult
from hive.workspace.trees import TreeStore


class Greeting(Struct):
    worker: str  # its address in the cluster
    name: str
    edition: str
    refusal: str = ""


@dataclass(frozen=True)
class Orders:
    spec: AttemptSpec
    engines: Engines
    prompts: dict[str, bytes]
    language: str


@dataclass(frozen=True)
class Call:
    number: int
    service: str
    method: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]


@dataclass(frozen=True)
class CallResult:
    number: int
    value: Any = None
    error: BaseException | None = None


@dataclass(frozen=True)
class Ending:
    result: AttemptResult | None = None
    error: BaseException | None = None  # it would have been raised on any machine
    refusal: str = ""  # this machine cannot do the work, though another may


class Disconnected(Exception):
    """The other end has gone, or has been silent for longer than the lease."""


class Channel:
    """Any thread may send. One thread receives."""

    def __init__(self, connection: Connection, store: TreeStore) -> None:
        self._connection, self._courier = connection, Courier(store)
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        self.send_pickled(pickled(message))

    def send_pickled(self, data: bytes) -> None:
        with self._sending:
            bundle = self._courier.pack(data)
            try:
                self._connection.send_bytes(bundle)
                self._connection.send_bytes(data)
            except OSError as error:
                raise Disconnected from error

    def receive(self) -> Any:
        """The objects that a message names are in the store before anyone sees the message."""
        bundle, data = read(self._connection), read(self._connection)
        self._courier.unpack(bundle)
        return pickle.loads(data)


def read(connection: Connection) -> bytes:
    try:
        return connection.recv_bytes()
    except (EOFError, OSError) as error:
        raise Disconnected from error


def pickled(message: object) -> bytes:
    class Pickler(pickle.Pickler):
        def reducer_override(self, value: object) -> Any:
            if not isinstance(value, BaseException):
                return NotImplemented
            # Without its causes, which may hold a request and its key.
            if isinstance(value, OSError):
                return OSError, value.args
            if isinstance(value, HiveError):
                return _error, (type(value), value.args, vars(value))
            return RuntimeError, (f"{type(value).__name__}: {value}",)

    Pickler(buffer := io.BytesIO(), 5).dump(message)
    return buffer.getvalue()


def _error(kind: type[HiveError], arguments: tuple[Any, ...], fields: dict[str, Any]) -> HiveError:
    error = kind.__new__(kind, *arguments)
    vars(error).update(fields)
    return error


@cache
def edition() -> str:
    """Names this code and this Python. A version number would miss an install from another commit."""
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        digest.update(path.read_bytes())
    return f"HIVE {digest.hexdigest()[:8]}, Python {sys.version_info.major}.{sys.version_info.minor}"
