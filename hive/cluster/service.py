"""On the orchestrator: packs a Job for the journey, and serves the calls that its worker makes.

A Job is pickled whole, so a new field travels without a word here. Only what belongs to this machine is named
instead, and `stand_ins.Home` puts something in its place.
"""

import asyncio
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from hive.cluster.messages import Answer, Call, Channel, Disconnected, Ending, Orders, pickled
from hive.i18n import language, tr
from hive.models.types import Model, Reply, Request
from hive.orchestrator.job import Job
from hive.roles.team import Team
from hive.settings.paths import layers
from hive.settings.schema import Cluster, ModelChoice, Settings
from hive.storage.audit import Audit
from hive.workspace.sandbox import Sandbox
from hive.workspace.trees import Tree, TreeStore

# The others keep state beside the build, or use this machine's servers, files and keys.
_PORTABLE_TOOLKITS = ("file", "shell", "git")
_MOST_CALLS_AT_ONCE = 16


class StaysHere(Exception):
    """The job cannot run on a worker. The message says why."""


class Service:
    def __init__(self, job: Job, build_folder: Path) -> None:
        self._team, self._store, self._folder = job.bench.team, job.base.store, build_folder
        _require_portable(job)
        try:
            self._orders = pickled(Orders(job, _prompts(), language()), self._name_of)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise StaysHere(tr("it cannot be sent ({error})", error=error)) from error
        if self._team.redact(text := self._orders.decode(errors="replace")) != text:
            raise StaysHere(tr("its instructions hold one of your keys"))

    def serve(self, connection: Connection) -> Ending:
        """Raises Disconnected only once every call under way has ended, and so every reply is stored."""
        channel = Channel(connection, self._store, self._name_of, lambda name: self._team.roles[name[1]])
        channel.send_pickled(self._orders)
        with ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, thread_name_prefix="serve") as threads:
            while isinstance(message := channel.receive(), Call):
                threads.submit(self._answer, channel, message)
        assert isinstance(message, Ending)
        return message

    def _answer(self, channel: Channel, call: Call) -> None:
        services: dict[str, Callable[..., object]] = {
            "audit": lambda method, arguments, options: getattr(self._team.audit, method)(
                *arguments, **options
            ),
            "capabilities": lambda role: self._model(role).capabilities(),
            "converse": self._converse,
            "model_name": lambda role: self._model(role).name,
            "price": lambda role, *tokens: self._model(role).price(*tokens),
            "redact": self._team.redact,
        }
        with suppress(Disconnected):
            try:
                channel.send(Answer(call.number, services[call.service](*call.arguments)))
            except Exception as error:
                channel.send(Answer(call.number, error=error))

    def _model(self, role: str) -> Model:
        return self._team.model_of(self._team.roles[role])

    def _converse(
        self, arguments: tuple[Any, ...], options: dict[str, Any], turn: int, request: Request
    ) -> tuple[Reply, int]:
        conversation = self._team.conversation(*arguments, **options)
        conversation.turn = turn
        return asyncio.run(conversation.generate(request)), conversation.turn

    def _name_of(self, value: object) -> tuple[Any, ...] | None:
        match value:
            case str() | int():
                return None
            case Audit():
                return ("audit",)
            case Sandbox():
                return ("sandbox",)
            case TreeStore():
                return ("store",)
            case Tree():
                return ("tree", value.sha)
            case Path() if value.is_relative_to(self._folder):
                return ("path", str(value.relative_to(self._folder)))
            case Team():
                return ("team", {field.name: getattr(value, field.name) for field in fields(value)})
            case ModelChoice():
                return ("choice", msgspec.json.encode(replace(value, base_url=None)))
            case Settings():
                return ("settings", msgspec.json.encode(_without_credentials(value)))
            case Model():
                raise TypeError("a model stays with its key")
        if value is self._team.model_of:
            return ("model_of",)
        if value is self._team.redact:
            return ("redact",)
        return None


def _require_portable(job: Job) -> None:
    if job.engines.external:
        raise StaysHere(
            tr(
                "the engine {name} runs only on this machine, unlike --engine llm",
                name=job.engines.external.name,
            )
        )
    roles, task = job.bench.team.roles, job.bench.task
    for name in (task.role, *(["tester"] if task.tests else [])):
        for entry in roles[name].tools:
            if ":" in entry or entry.strip().lower().partition(".")[0] not in _PORTABLE_TOOLKITS:
                raise StaysHere(
                    tr("the {role} uses {toolkit}, which runs only on this machine", role=name, toolkit=entry)
                )


def _without_credentials(settings: Settings) -> Settings:
    """Addresses and records of other programs may hold passwords, and a worker has no use for them."""
    emptied: dict[str, Any] = {
        name: {} for name in ("provider_defaults", "agent_overrides", "engines", "mcp_servers")
    }
    return replace(settings, model=ModelChoice(), cluster=Cluster(), **emptied)


def _prompts() -> dict[str, bytes]:
    """The templates as this machine sees them, so that where a task runs does not change what is asked."""
    return {
        str(path.relative_to(layer / "agents")): path.read_bytes()
        for layer in reversed(layers())
        for pattern in ("*.md", "*/*.md")
        for path in (layer / "agents").glob(pattern)
        if path.is_file()
    }
