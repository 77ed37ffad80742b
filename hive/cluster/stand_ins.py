"""On a worker: what takes the place of each part of a Job that stayed with the orchestrator."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, lru_cache
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from hive.cluster.messages import Answer, Call, Channel, Disconnected
from hive.errors import Interrupted
from hive.models.types import Capabilities, Model, OnText, Reply, Request
from hive.roles.profiles import Role
from hive.roles.recording import RecordedModel
from hive.roles.team import Team
from hive.settings.schema import ModelChoice, Settings
from hive.storage.audit import Audit
from hive.workspace.sandbox import Sandbox
from hive.workspace.trees import TreeStore

_SERVED = "from_orchestrator"


class Home:
    """The way back to the orchestrator. `service.Service` answers what is asked here."""

    def __init__(self, connection: Connection, folder: Path, settings: Settings, sandbox: Sandbox) -> None:
        self.connection, self.folder = connection, folder
        self._own, self._store = settings, TreeStore(folder / "repo.git")
        self._store.create()
        self.channel = Channel(connection, self._store, _name_of, self._resolve)
        self._numbers, self._lock = count(), threading.Lock()
        self._waiting: dict[int, Future[Answer]] | None = {}  # None once the line has closed
        model_named = cache(lambda name: _RemoteModel(self, name))
        self._fixed = {
            "audit": _RemoteAudit(self),
            "model_of": lambda role: model_named(role.name),
            "redact": lru_cache(maxsize=512)(lambda text: self.call("redact", text)),
            "sandbox": sandbox,
            "store": self._store,
        }

    def call(self, service: str, *arguments: object) -> Any:
        number, awaited = next(self._numbers), Future[Answer]()
        try:
            with self._lock:
                if self._waiting is None:
                    raise Disconnected
                self._waiting[number] = awaited
            self.channel.send(Call(number, service, arguments))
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

    def _resolve(self, name: tuple[Any, ...]) -> object:
        match name:
            case ("tree", sha):
                return self._store.tree(sha)
            case ("path", relative):
                return self.folder / relative
            case ("team", fields):
                return _RemoteTeam(**fields)
            case ("choice", text):
                return msgspec.json.decode(text, type=ModelChoice)
            case ("settings", text):
                # Limits are the build's, but what a sandbox may reach is for its machine to say.
                settings, own = msgspec.json.decode(text, type=Settings), self._own.sandbox
                local = {name: getattr(own, name) for name in ("backend", "readable", "hosts", "allow_tcp")}
                return replace(settings, sandbox=replace(settings.sandbox, **local))
        return self._fixed[name[0]]


def came_from_orchestrator(error: BaseException | None) -> bool:
    return error is not None and (hasattr(error, _SERVED) or came_from_orchestrator(error.__cause__))


def _name_of(value: object) -> tuple[Any, ...] | None:
    return ("role", value.name) if isinstance(value, Role) else None


class _RemoteAudit:
    """Gates run here. Every other method of the trail runs where the trail is."""

    once = Audit.once

    def __init__(self, home: Home) -> None:
        self.home = home

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *arguments, **options: self.home.call("audit", method, arguments, options)


class _RemoteModel(Model):
    def __init__(self, home: Home, role: str) -> None:
        self._home, self._role = home, role
        self.name = home.call("model_name", role)

    def capabilities(self) -> Capabilities:
        return cast(Capabilities, self._home.call("capabilities", self._role))

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return cast(float | None, self._home.call("price", self._role, input_tokens, output_tokens))

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        raise NotImplementedError("A worker asks through Team.conversation, so that the reply is on record.")


class _RemoteConversation(RecordedModel):
    """The orchestrator buys and stores each reply in one step, so a worker's death cannot come between."""

    def __init__(self, like: RecordedModel, ask: Callable[[int, Request], tuple[Reply, int]]) -> None:
        vars(self).update(vars(like))
        self._ask = ask

    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        reply, self.turn = await asyncio.to_thread(self._ask, self.turn, request)
        return reply


class _RemoteTeam(Team):
    def conversation(self, *arguments: Any, **options: Any) -> RecordedModel:
        home = cast(_RemoteAudit, self.audit).home
        return _RemoteConversation(
            super().conversation(*arguments, **options),
            lambda turn, request: home.call("converse", arguments, options, turn, request),
        )
