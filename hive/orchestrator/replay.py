"""Running a build again from its audit trail. Replies and tool results are read back; gates really run."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from hive.errors import HiveError
from hive.i18n import tr
from hive.models.types import Model, OnText, Reply, Request
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Checkpoint, Step, patched
from hive.orchestrator.context import Context
from hive.orchestrator.machine import Move, State
from hive.orchestrator.run import Run
from hive.settings.schema import Settings
from hive.storage.audit import Event
from hive.storage.files import remove_tree, write_atomic
from hive.workspace.sandbox import Sandbox

_USERS_MOVES = (State.CONFIRMING, State.FAILED, State.DONE)


@dataclass(frozen=True)
class Replayed:
    transitions: int
    difference: str = ""
    event: int = 0  # in the original trail


class _Unrecorded(HiveError):
    pass


class _NoModel(Model):
    async def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        role = request.headers["X-Hive-Role"]
        raise _Unrecorded(
            tr("the replay needs a reply from the {role} that the original never got", role=role)
        )


def replay(original: Build, settings: Settings, sandbox: Sandbox) -> Replayed:
    copy = Build(original.folder / "replay")
    remove_tree(copy.folder)
    copy.store.create()
    write_atomic(copy.store.folder / "objects/info/alternates", f"{original.store.folder / 'objects'}\n")
    write_atomic(copy.folder / "request.json", (original.folder / "request.json").read_bytes())
    run = Run(copy, settings, lender=original.audit())
    context: Context | None = None
    count = 0
    try:
        for event in original.audit().events("transition", "input"):
            step = msgspec.convert(event.data, Step)
            if step.source is None or step.source in _USERS_MOVES:
                _apply(run, event, step)
            else:
                context = context or run.context(sandbox, lambda brief: "", lambda role: _NoModel())
                if difference := _take(run, context, original, event, step):
                    return Replayed(count, difference, event.number)
            count += bool(step.trigger)
        return Replayed(count)
    finally:
        if context:
            context.workers.close(patiently=True)
        remove_tree(copy.folder)


def _apply(run: Run, event: Event, step: Step) -> None:
    """What the user did is taken from the record."""
    now = run.checkpoint
    after = msgspec.convert(patched(msgspec.to_builtins(now), step.patch), Checkpoint)
    for name in step.patch.keys() - {"state"}:
        setattr(now, name, getattr(after, name))
    if step.trigger == "confirmed" and now.brief:
        run.build.save(now.brief)
    run.fire(Move(step.trigger, event.summary)) if step.trigger else run.record(event.summary)


def _take(run: Run, context: Context, original: Build, event: Event, step: Step) -> str:
    """Take the next step, and say how it differs from the original's."""
    now = run.checkpoint
    context.settings = replace(context.settings, orchestrator=now.limits)
    context.delivers, context.workers.next_key = False, event.task
    context.engines = context.engines.falling_back(now.options.engine or context.settings.coder.engine)
    try:
        run.step(context)
    except _Unrecorded as error:
        return str(error)
    if now.state is not step.target:
        why = now.setback.summary if now.setback else ""
        return tr(
            "{source} led to {now}, but originally to {then}. {why}",
            source=step.source,
            now=now.state,
            then=step.target,
            why=why,
        )
    if step.target is State.REVIEWING:
        attempt = now.tasks[event.task].attempt
        again, first = run.build.result(event.task, attempt), original.result(event.task, attempt)
        files = run.build.store.tree(again.tree).changes_since(run.build.store.tree(first.tree))
        outcomes = [
            each.gates.failure.summary if each.gates.failure else tr("green") for each in (again, first)
        ]
        values = {"task": event.task, "attempt": attempt}
        if files:
            return tr("{task}, attempt {attempt}: {path} differs", path=next(iter(files)), **values)
        if outcomes[0] != outcomes[1]:
            return tr(
                "{task}, attempt {attempt}: now {now}; originally {then}",
                now=outcomes[0],
                then=outcomes[1],
                **values,
            )
    return ""
