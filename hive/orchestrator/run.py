"""Drives a build from wherever it stands. Starting, resuming and recovering from a crash are one thing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from hive.engines.choice import Engines, External, engine_name, pick_engine
from hive.errors import HiveError, Interrupted, Stopped, UsageError
from hive.i18n import tr
from hive.models.types import Model
from hive.orchestrator.budget import Budget
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Checkpoint, Ledger
from hive.orchestrator.context import AskUser, Context
from hive.orchestrator.lessons import learn_from
from hive.orchestrator.machine import BuildMachine, Move, State
from hive.orchestrator.providers import Models
from hive.orchestrator.states import HANDLERS
from hive.orchestrator.states.planning import leave_best_work
from hive.orchestrator.workers import Workers
from hive.recipes.stacks import load_stacks
from hive.roles.profiles import Role, load_roles
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.settings.secrets import known_secrets, redact
from hive.storage.audit import Audit
from hive.storage.files import is_disk_full, remove_tree
from hive.workspace.sandbox import Sandbox
from hive.workspace.scratch import remove_scratch


class Run:
    """One process's turn at a build. The caller holds the build's lock."""

    def __init__(self, build: Build, settings: Settings, lender: Audit | None = None) -> None:
        self.build, self.settings = build, settings
        self.redact: Callable[[str], str] = partial(redact, secrets=known_secrets(settings))
        self.audit = Audit(build.folder / "audit", self.redact, lender)
        self.ledger = Ledger(build.checkpoint_path, self.audit)
        self.checkpoint: Checkpoint = self.ledger.restore()
        self.budget: Budget | None = None
        self._machine = BuildMachine(self.checkpoint.state)
        self._clock = time.monotonic()

    def recover(self) -> None:
        """Clear away whatever a crash left, and bring checkpoint.json up to the audit trail."""
        if not self.checkpoint.versions:
            raise HiveError(self.ledger.damage)
        # Removals come first, as they may be what makes room on a full disk.
        folder = self.build.folder
        self.build.store.sweep()
        for root in (*folder.glob("trees/*"), *folder.glob("replay/trees/*")):
            remove_scratch(root)
        for name in ("trees", "replay"):
            remove_tree(folder / name)
        for place in (".", "audit", "briefs", "tasks", "results", "reviews", "spare", "spare/*"):
            for leftover in folder.glob(f"{place}/.*.tmp"):
                leftover.unlink()
        if self.ledger.damage:
            self.note(tr("checkpoint.json was missing or damaged; rebuilt it from the audit trail"))
        self.ledger.flush()
        for name in self.build.mend():
            self.note(tr("{name} was missing or damaged; restored it from its spare copy", name=name))

    def record(self, summary: str) -> None:
        """Store a change to the checkpoint that is no transition."""
        self._account()
        self.ledger.record(self.checkpoint, "input", summary)

    def fire(self, move: Move) -> None:
        self.checkpoint.state = self._machine.fire(move.trigger)
        self._account()
        self.ledger.record(self.checkpoint, "transition", move.reason, move.task, move.trigger)

    def drive(self, context: Context) -> None:
        """Go on until DONE or FAILED, or raise what stopped the build. A stop is no transition."""
        with self.noting_stops(), self.audit.ballasted():
            try:
                if self.checkpoint.state is State.FAILED:
                    self.fire(HANDLERS[State.FAILED](context))
                while self.checkpoint.state not in (State.DONE, State.FAILED):
                    self.step(context)
            except BaseException as error:
                if is_disk_full(error):
                    self.audit.halted = error
                context.workers.close(
                    patiently=isinstance(error, Exception) and not isinstance(error, Interrupted)
                )
                raise
        context.workers.close(patiently=True)
        if self.checkpoint.state is State.DONE:
            self.learn()

    @contextmanager
    def noting_stops(self) -> Iterator[None]:
        """Keep the reason for a stop, but none of the changes of the step that it cut short."""
        try:
            yield
        except (HiveError, OSError) as error:
            with suppress(OSError):
                self.ledger.reload()
                self.checkpoint = self.ledger.restore()
                self.checkpoint.stopped = self.redact(
                    str(as_stop(error) if isinstance(error, OSError) else error)
                )
                self.record(self.checkpoint.stopped)
            raise

    def learn(self) -> None:
        learn_from(self.build, self.checkpoint, self.settings)

    def step(self, context: Context) -> None:
        move = HANDLERS[self.checkpoint.state](context)
        if move.trigger in ("give_up", "no_plan") and context.delivers:
            leave_best_work(context)
        self.fire(move)

    def connect(self, sandbox: Sandbox, ask_user: AskUser) -> Context:
        """Everything that the handlers need, with models that draw on the build's budget."""
        now, settings = self.checkpoint, self.settings
        options = now.options
        self.budget = Budget(
            self.audit,
            options.budget_tokens or settings.budget.tokens,
            options.budget_usd or settings.budget.usd,
            now.usage,
        )
        models = Models(settings, options, self.budget, self.note)
        context = self.context(sandbox, ask_user, models.model_of)
        coder = context.roles["coder"]
        now.limits, now.small_model = settings.orchestrator, models.model_of(coder).capabilities().small
        chosen = (options.engine or settings.coder.engine).lower()
        engine, why_not = pick_engine(chosen, settings, models.endpoint_of(coder), warn_once)
        if engine and not (chosen == "auto" and now.small_model):
            external = External(engine, engine_name(chosen), models.endpoint_of, models.engine_meter)
            context.engines = Engines(external).falling_back(chosen)
        now.stopped = ""
        self.record(why_not)
        for model in {models.model_of(role) for role in context.roles.values()} if self.budget.usd else ():
            if model.price(1, 1) is None:
                self.note(
                    tr(
                        "{model} has no known price, so the dollar cap cannot apply to it. "
                        "The cap of {tokens:,} tokens holds.",
                        model=model.name,
                        tokens=self.budget.tokens,
                    )
                )
        return context

    def context(self, sandbox: Sandbox, ask_user: AskUser, model_of: Callable[[Role], Model]) -> Context:
        now, stacks = self.checkpoint, load_stacks(self.settings, warn_once)
        if now.stack not in stacks:
            raise UsageError(
                tr("This build uses the stack {name!r}. Put it back in hive.json.", name=now.stack)
            )
        return Context(
            build=self.build,
            checkpoint=now,
            audit=self.audit,
            settings=self.settings,
            roles=load_roles(self.settings),
            stacks=stacks,
            sandbox=sandbox,
            model_of=model_of,
            engines=Engines(),
            redact=self.redact,
            ask_user=ask_user,
            workers=Workers(self.settings.orchestrator.parallel_workers),
        )

    def note(self, message: str) -> None:
        self.audit.record("note", message)

    def pause_clock(self, seconds: float) -> None:
        """Time spent waiting for the user is not the build's."""
        self._clock += seconds

    def _account(self) -> None:
        elapsed, self._clock = time.monotonic() - self._clock, time.monotonic()
        self.checkpoint.seconds = round(self.checkpoint.seconds + elapsed, 3)
        if self.budget:
            self.checkpoint.usage = self.budget.spent


def as_stop(error: OSError) -> Stopped:
    """A disk that is full or failing stops a build like any other outage."""
    if is_disk_full(error):
        return Stopped(tr("The disk is full. Nothing is lost: free some space, then run `hive resume`."))
    return Stopped(tr("{error}. Mend that, then run `hive resume`.", error=error))
