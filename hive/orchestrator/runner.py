"""Drives a build from wherever it stands. Starting, resuming and recovering from a crash are one thing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from hive.builds.advice import advice_for, read_advice
from hive.builds.budget import BuildBudget
from hive.builds.checkpoint import Checkpoint, Proposal
from hive.builds.ledger import Ledger
from hive.builds.states import State
from hive.builds.store import Build
from hive.engines.choice import Engines, External, engine_name, pick_engine
from hive.errors import HiveError, Interrupted, Stopped, UsageError
from hive.i18n import english, tr
from hive.models.types import Model
from hive.orchestrator.context import AskUser, BuildContext
from hive.orchestrator.machine import BuildMachine, Move
from hive.orchestrator.providers import ModelPool
from hive.orchestrator.states import HANDLERS
from hive.orchestrator.steering import take_up_advice
from hive.orchestrator.workers import Workers
from hive.recipes.stacks import load_stacks
from hive.roles.models import RoleModels
from hive.roles.profiles import load_roles
from hive.roles.services import Services
from hive.roles.small.policy import policy_for
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.settings.secrets import redactor
from hive.storage.files import is_disk_full
from hive.storage.journal import Journal
from hive.storage.records import Brief
from hive.workspace.sandbox import Sandbox


class BuildRunner:
    """One process's turn at a build. The caller holds the build's lock."""

    def __init__(self, build: Build, settings: Settings, **journal_options: Any) -> None:
        self.build, self.settings = build, settings
        self.journal = Journal(build.audit(), redact=redactor(settings), **journal_options)
        self.workers = Workers(settings.orchestrator.parallel_workers)
        self._ledger = Ledger(build.checkpoint_path, self.journal)
        self._budget: BuildBudget | None = None
        self._machine = BuildMachine(self.checkpoint.state)
        self._clock = time.monotonic()

    @property
    def checkpoint(self) -> Checkpoint:
        return self._ledger.checkpoint

    @property
    def has_work(self) -> bool:
        """A version that is DONE may be followed at once by another."""
        checkpoint = self.checkpoint
        if checkpoint.state is not State.DONE:
            return True
        is_asked_for = checkpoint.next_request or checkpoint.next_quote
        return bool(is_asked_for or read_advice(self.build, checkpoint.advised))

    def recover(self) -> None:
        """Clear away whatever a crash left, and bring checkpoint.json up to the audit trail."""
        if not self.checkpoint.versions:
            raise HiveError(self._ledger.damage)
        self.build.sweep()  # first, as it may be what makes room on a full disk
        if self._ledger.damage:
            self.journal.note(
                english("checkpoint.json was missing or damaged; rebuilt it from the audit trail")
            )
        self._ledger.flush()
        for name in self.build.mend():
            self.journal.note(
                english("{name} was missing or damaged; restored it from its spare copy", name=name)
            )

    def record(self, summary: str, checkpoint: Checkpoint) -> None:
        """Store a change that is no transition."""
        self._ledger.record(self._accounted(checkpoint), summary)

    def fire(self, move: Move) -> None:
        checkpoint = (move.checkpoint or self.checkpoint).changed(state=self._machine.fire(move.trigger))
        self._ledger.record(self._accounted(checkpoint), move.reason, move.task, move.trigger)

    def step(self, context: BuildContext) -> None:
        context = replace(context, checkpoint=self.checkpoint)
        move = take_up_advice(context) or HANDLERS[self.checkpoint.state](context)
        if move.trigger:
            self.fire(move)
        elif move.checkpoint:
            self.record(move.reason, move.checkpoint)

    def drive(self, context: BuildContext) -> None:
        """Go on until DONE or FAILED, or raise what stopped the build. A stop is no transition."""
        with self.noting_stops(), self.journal.ballasted():
            try:
                if self.checkpoint.state is State.FAILED:
                    self.step(context)
                while self.has_work and self.checkpoint.state is not State.FAILED:
                    self.step(context)
            except BaseException as error:
                is_interrupt = isinstance(error, Interrupted) or not isinstance(error, Exception)
                if is_interrupt or is_disk_full(error):
                    self.journal.stop.set(None if is_interrupt else error)
                self.workers.close(patiently=not is_interrupt)
                raise
        self.workers.close(patiently=True)

    @contextmanager
    def noting_stops(self) -> Iterator[None]:
        try:
            yield
        except (HiveError, OSError) as error:
            stop = as_stop(error) if isinstance(error, OSError) else error
            reason = self.journal.redact(stop.reason if isinstance(stop, Stopped) else str(stop))
            with suppress(OSError):
                self._ledger.reload()
                self.record(reason, self.checkpoint.changed(stopped=reason))
            raise

    def connect(self, sandbox: Sandbox, ask_user: AskUser, *, is_attended: bool = False) -> BuildContext:
        """Everything that the handlers need, with models that draw on the build's budget."""
        settings, options, roles = self.settings, self.checkpoint.options, load_roles(self.settings)
        caps = (options.budget_tokens or settings.budget.tokens, options.budget_usd or settings.budget.usd)
        self._budget = budget = BuildBudget(self.journal, *caps, self.checkpoint.usage)
        pool = ModelPool(settings, roles, options, budget, self.journal.note)
        small = [name for name in roles if pool.model_of(name).capabilities().small]
        chosen, external = (options.engine or settings.coder.engine).lower(), None
        engine, why_not = pick_engine(
            chosen,
            settings,
            pool.endpoint_of("coder"),
            warn_once,
            has_images=bool(self.checkpoint.versions[-1].images),
        )
        if engine and (chosen != "auto" or policy_for(is_small="coder" in small).drives_engines):
            external = External(
                engine, engine_name(chosen), pool.endpoint_of, pool.model_of, pool.engine_meter
            )
        sizes = {"small_model": "coder" in small, "small_roles": small}
        self.record(why_not, self.checkpoint.changed(limits=settings.orchestrator, stopped="", **sizes))
        for model in set(map(pool.model_of, roles)) if budget.usd else ():
            if model.price(1, 1) is None:
                self.journal.note(
                    english(
                        "{model} has no known price, so the dollar cap cannot apply to it. "
                        "The cap of {tokens:,} tokens holds.",
                        model=model.name,
                        tokens=budget.tokens,
                    )
                )
        return replace(self.context(sandbox, ask_user, pool.model_of, external), is_attended=is_attended)

    def context(
        self,
        sandbox: Sandbox,
        ask_user: AskUser,
        model_of: Callable[[str], Model],
        external: External | None = None,
    ) -> BuildContext:
        build, checkpoint, settings = self.build, self.checkpoint, self.settings
        if checkpoint.stack not in (stacks := load_stacks(settings, warn_once)):
            raise UsageError(
                tr("This build uses the stack {name!r}. Put it back in hive.json.", name=checkpoint.stack)
            )

        def ask_off_the_clock(subject: Brief | Proposal) -> str:
            began, answer = time.monotonic(), ask_user(subject)
            self._clock += time.monotonic() - began
            return answer

        def advice() -> list[str]:
            return advice_for(build, self.checkpoint, self.checkpoint.version)

        models = RoleModels(self.journal, model_of)
        services = Services(self.journal, models, build.store, sandbox, build.folder, advice)
        # An engine that the user chose answers for its own failures.
        engines = Engines(
            external, falls_back=(checkpoint.options.engine or settings.coder.engine).lower() == "auto"
        )
        return BuildContext(
            build,
            checkpoint,
            settings,
            load_roles(settings),
            stacks,
            services,
            engines,
            self.workers,
            ask_off_the_clock,
        )

    def _accounted(self, checkpoint: Checkpoint) -> Checkpoint:
        elapsed, self._clock = time.monotonic() - self._clock, time.monotonic()
        usage = self._budget.spent if self._budget else checkpoint.usage
        return checkpoint.changed(seconds=round(checkpoint.seconds + elapsed, 3), usage=usage)


def as_stop(error: OSError) -> Stopped:
    """A disk that is full or failing stops a build like any other outage."""
    if is_disk_full(error):
        return Stopped(english("The disk is full. Nothing is lost: free some space, then run `hive resume`."))
    return Stopped(english("{error}. Mend that, then run `hive resume`.", error=error))
