"""On a worker: the line to the orchestrator, and stand-ins for the services that stay there."""

import asyncio
import threading
from concurrent.futures import Future
from functools import lru_cache, partial
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, cast

from hive.cluster.messages import Call, CallResult, Channel, Disconnected
from hive.errors import Interrupted
from hive.models.types import Reply, Request
from hive.roles.models import RoleModels
from hive.roles.services import Services
from hive.storage.journal import Journal
from hive.storage.records import PlannedTask
from hive.workspace.sandbox import Sandbox
from hive.workspace.trees import TreeStore

_SERVED = "from_orchestrator"


class Home:
    """The way back to the orchestrator. `service.AttemptServer` answers what is asked here."""

    def __init__(self, connection: Connection, folder: Path, sandbox: Sandbox) -> None:
        (store := TreeStore(folder / "repo.git")).create()
        self.connection, self.channel = connection, Channel(connection, store)
        advice = partial(self.call, "services", "advice")
        self.services = Services(_RemoteJournal(self), _RemoteModels(self), store, sandbox, folder, advice)
        self._numbers, self._lock = count(), threading.Lock()
        self._waiting: dict[int, Future[CallResult]] | None = {}  # None once the line has closed

    def call(self, service: str, method: str, /, *arguments: object, **options: object) -> Any:
        number, awaited = next(self._numbers), Future[CallResult]()
        try:
            with self._lock:
                if self._waiting is None:
                    raise Disconnected
                self._waiting[number] = awaited
            self.channel.send(Call(number, service, method, arguments, options))
            answer = awaited.result()
        except Disconnected:
            raise Interrupted from None  # which no tool or loop takes for a failure of the work
        if answer.error:
            setattr(answer.error, _SERVED, True)
            raise answer.error
        return answer.value

    def listen(self) -> None:
        """Hand out answers until the line closes."""
        while self._waiting is not None:
            answer = self.channel.receive()
            self._waiting.pop(answer.number).set_result(answer)

    def hang_up(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting or {}, None
        for awaited in waiting.values():
            awaited.set_exception(Disconnected())


def came_from_orchestrator(error: BaseException | None) -> bool:
    return error is not None and (hasattr(error, _SERVED) or came_from_orchestrator(error.__cause__))


class _RemoteJournal(Journal):
    """Gates run here, and their results are kept there."""

    def __init__(self, home: Home) -> None:
        for method in ("record", "find", "raise_if_stopped"):
            setattr(self, method, partial(home.call, "journal", method))
        self._redact = lru_cache(maxsize=512)(partial(home.call, "journal", "redact"))


class _RemoteModels(RoleModels):
    def __init__(self, home: Home) -> None:
        for method in ("name", "capabilities"):
            setattr(self, method, partial(home.call, "models", method))
        self._buy = partial(home.call, "models", "buy")

    async def buy(
        self, role: str, key: str, task: PlannedTask | None, request: Request, advised: int = 0
    ) -> Reply:
        return cast(Reply, await asyncio.to_thread(self._buy, role, key, task, request, advised))
