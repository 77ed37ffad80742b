"""On the orchestrator: serialises an attempt for a worker, and serves the calls that the worker makes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from msgspec import structs

from hive import progress
from hive.attempts.spec import AttemptSpec
from hive.cluster.messages import Call, CallResult, Channel, Disconnected, Ending, Orders, pickled
from hive.engines.choice import Engines
from hive.i18n import language, tr
from hive.roles.services import Services
from hive.settings.paths import layers
from hive.settings.schema import Cluster, ModelChoice
from hive.settings.secrets import known_secrets, redact

# The others keep state beside the build, or use this machine's servers, files and keys.
_PORTABLE_TOOLKITS = ("explore", "file", "shell", "project", "git")
_MOST_CALLS_AT_ONCE = 16


class StaysHere(Exception):
    """The attempt cannot run on a worker. The message says why."""


class AttemptServer:
    def __init__(self, spec: AttemptSpec, services: Services, engines: Engines) -> None:
        _require_portable(spec, engines)
        self._services = services
        self._orders = pickled(Orders(_without_credentials(spec), engines, _prompts(), language()))
        if (
            redact(text := self._orders.decode(errors="replace"), known_secrets(spec.context.settings))
            != text
        ):
            raise StaysHere(tr("its instructions hold one of your keys"))

    def serve(self, connection: Connection) -> Ending:
        """Raises Disconnected only once every call under way has ended, and so every reply is stored."""
        channel = Channel(connection, self._services.store)
        channel.send_pickled(self._orders)
        with ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, thread_name_prefix="serve") as threads:
            while isinstance(message := channel.receive(), Call):
                threads.submit(copy_context().run, self._answer, channel, message)
        assert isinstance(message, Ending)
        return message

    def _answer(self, channel: Channel, call: Call) -> None:
        services = self._services
        served = {
            "journal": services.journal,
            "models": services.models,
            "services": services,
            "progress": progress,
        }
        with suppress(Disconnected):
            try:
                value = getattr(served[call.service], call.method)(*call.arguments, **call.options)
                channel.send(
                    CallResult(call.number, asyncio.run(value) if asyncio.iscoroutine(value) else value)
                )
            except Exception as error:
                channel.send(CallResult(call.number, error=error))


def _require_portable(spec: AttemptSpec, engines: Engines) -> None:
    if engines.external:
        name = engines.external.name
        raise StaysHere(tr("the engine {name} runs only on this machine, unlike --engine llm", name=name))
    roles, task = spec.context.roles, spec.task
    for name in (task.role, "reviewer", *(["tester"] if task.tests else [])):
        for entry in roles[name].tools:
            if ":" in entry or entry.strip().lower().partition(".")[0] not in _PORTABLE_TOOLKITS:
                raise StaysHere(
                    tr("the {role} uses {toolkit}, which runs only on this machine", role=name, toolkit=entry)
                )


def _without_credentials(spec: AttemptSpec) -> AttemptSpec:
    """Addresses and records of other programs may hold passwords, and a worker has no use for them."""
    emptied: dict[str, Any] = {
        name: {} for name in ("provider_defaults", "agent_overrides", "engines", "mcp_servers")
    }
    settings = structs.replace(spec.context.settings, model=ModelChoice(), cluster=Cluster(), **emptied)
    roles = {
        name: replace(role, choices=(structs.replace(role.model, base_url=None),))
        for name, role in spec.context.roles.items()
    }
    return replace(spec, context=replace(spec.context, settings=settings, roles=roles, repository=""))


def _prompts() -> dict[str, bytes]:
    """The templates as this machine sees them, so that where a task runs does not change what is asked."""
    return {
        str(path.relative_to(layer / "agents")): path.read_bytes()
        for layer in reversed(layers())
        for pattern in ("*.md", "*/*.md")
        for path in (layer / "agents").glob(pattern)
        if path.is_file()
    }
