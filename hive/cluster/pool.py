"""The pool whose attempts run on a cluster. Each of its threads serves one attempt, wherever that is."""

import threading
import time
from multiprocessing.connection import Connection

import msgspec

from hive.attempts.spec import AttemptSpec
from hive.cluster.access import access_to
from hive.cluster.dispatch import Dispatcher
from hive.cluster.messages import Disconnected, Ending, Greeting, edition, read
from hive.cluster.service import AttemptServer, StaysHere
from hive.engines.choice import Engines
from hive.errors import Interrupted, Stopped
from hive.i18n import english
from hive.orchestrator.runner import BuildRunner
from hive.orchestrator.workers import Workers
from hive.roles.services import Services
from hive.storage.records import AttemptResult
from hive.text import one_line

_SECONDS_BETWEEN_LOOKS = 1.0


class _Reroute(Exception):
    """The workers that the attempt was offered to are no longer those that could take it."""


class ClusterWorkers(Workers):
    def __init__(self, runner: BuildRunner) -> None:
        """Connects at once, so that nothing is paid for while the cluster is out of reach."""
        super().__init__(runner.settings.orchestrator.parallel_workers)
        self._journal = runner.journal
        self._folder = runner.build.folder
        self._limits = runner.settings.cluster
        self._dispatcher = Dispatcher(access_to(self._limits), self._limits.lease_seconds)
        self._refusals: dict[str, str] = {}  # by worker's address
        self._said: set[str] = set()
        self._closing = threading.Event()
        edition()  # of the code that is running, whatever is installed later

    def perform(self, spec: AttemptSpec, services: Services, engines: Engines) -> AttemptResult:
        """A run that is lost starts again under the same number, from the steps on record."""
        try:
            service = AttemptServer(spec, services, engines)
        except StaysHere as reason:
            self._say_once(english("Work stays on this machine: {reason}", reason=reason))
            return super().perform(spec, services, engines)
        losses = 0
        while losses <= self._limits.max_losses:
            try:
                ending = self._try(spec, service)
            except _Reroute:
                continue
            except Disconnected:
                self._raise_if_closing()
                self._dispatcher.workers()  # raises if it is the scheduler that has gone
                losses += 1
                note = english("its worker was lost; the attempt goes on from its last stored step")
                self._journal.note(note, task=spec.task.key)
                continue
            if ending.error:
                raise ending.error
            if ending.result:
                return ending.result
        raise Stopped(
            english(
                "{task} lost its worker {count} times. No attempt is used up: "
                "see what the workers printed, then run `hive resume`.",
                task=spec.task.key,
                count=losses,
            )
        )

    def close(self, *, patiently: bool) -> None:
        self._closing.set()
        if not patiently:
            self._dispatcher.hang_up()
        super().close(patiently=patiently)
        if patiently:
            self._dispatcher.close()

    def _try(self, spec: AttemptSpec, service: AttemptServer) -> Ending:
        among = self._willing() if self._refusals else None
        with self._dispatcher.line(f"{self._folder.name}-{spec.key}", among) as connection:
            greeting = self._greeting(connection, among)
            if greeting.edition != edition():
                versions = {"theirs": greeting.edition, "ours": edition()}
                mismatch = english("It has {theirs}, not {ours}. Install the same on both.", **versions)
                ending = Ending(refusal=mismatch)
            elif greeting.refusal:
                ending = Ending(refusal=greeting.refusal)
            else:
                note = english("attempt {number} runs on {worker}", number=spec.number, worker=greeting.name)
                self._journal.note(note, task=spec.task.key)
                ending = service.serve(connection)
        if ending.refusal:
            self._refusals[greeting.worker] = refusal = english(
                "Worker {worker} cannot take this build: {why}",
                worker=greeting.name,
                why=one_line(ending.refusal, 400),
            )
            self._say_once(refusal)
        return ending

    def _greeting(self, connection: Connection, among: set[str] | None) -> Greeting:
        """Busy workers are waited for without end, and absent ones for cluster.wait_seconds."""
        last_seen = time.monotonic()
        while not connection.poll(_SECONDS_BETWEEN_LOOKS):
            self._raise_if_closing()
            willing = self._willing()
            if self._refusals and willing != among:
                raise _Reroute
            if willing:
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen < self._limits.wait_seconds:
                self._say_once(english("Waiting for a worker to join the cluster"))
            else:
                raise Stopped(
                    english(
                        "The cluster has no worker. Start one with `hive cluster worker`, then run `hive resume`."
                    )
                )
        return msgspec.json.decode(read(connection), type=Greeting)

    def _willing(self) -> set[str]:
        present, refusals = set(self._dispatcher.workers()), self._refusals.copy()
        if present and present <= refusals.keys():
            reasons = " ".join(refusals[worker] for worker in sorted(present)[:3])
            raise Stopped(
                english(
                    "{reasons} No other worker is left: mend that, then run `hive resume`.", reasons=reasons
                )
            )
        return present - refusals.keys()

    def _raise_if_closing(self) -> None:
        self._journal.raise_if_stopped()
        if self._closing.is_set():
            raise Interrupted

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._journal.note(message)
