"""Running a build again from its audit trail. Replies and tool results are read back; gates really run."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from hive.errors import HiveError
from hive.i18n import tr
from hive.models.types import Model, OnText, Reply, Request, ToolCall
from hive.orchestrator.builds import Build
from hive.orchestrator.checkpoint import Checkpoint, Step, broken_trail, patched, steps
from hive.orchestrator.context import Context
from hive.orchestrator.machine import Move, State
from hive.orchestrator.run import Run
from hive.orchestrator.workers import Workers
from hive.recipes.variables import read_variables, store_variables
from hive.roles.recording import ModelCall
from hive.roles.workbench import ToolStep
from hive.settings.schema import Settings
from hive.storage.audit import Audit, Event
from hive.storage.files import remove_tree, write_atomic, write_json
from hive.storage.records import AttemptResult
from hive.text import one_line
from hive.workspace.sandbox import Sandbox

_USERS_MOVES = (None, State.CONFIRMING, State.FAILED, State.DONE)
Comparison = tuple[str, object, object]  # what, its value now, and its value originally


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
        raise _Unrecorded(tr("the replay needs a reply from the {role} that is not on record", role=role))


def replay(original: Build, settings: Settings, sandbox: Sandbox) -> Replayed:
    trail, last = original.audit(), original.checkpoint().event
    recorded = list(steps(trail))
    if not recorded or recorded[-1][0].number != last:
        raise broken_trail(trail, last)
    copy = _empty_copy(original)
    run, workers = Run(copy, settings, lender=trail), Workers(settings.orchestrator.parallel_workers)
    stray, then = _first_stray_tool_step(trail), Checkpoint()
    context: Context | None = None
    count = 0
    try:
        for event, step in recorded:
            if stray and stray.number < event.number:
                what = tr("{task}: no stored reply asks for {call}", task=stray.task, call=stray.summary)
                return Replayed(count, what, stray.number)
            then = msgspec.convert(patched(msgspec.to_builtins(then), step.patch), Checkpoint)
            if step.source in _USERS_MOVES:
                _apply(run, event, step, then)
                context = None  # the settings may have changed
            else:
                context = context or _context(run, sandbox, workers)
                if difference := _take(run, context, original, event, then):
                    return Replayed(count, difference, event.number)
            count += bool(step.trigger)
        return Replayed(count)
    finally:
        run.audit.halted = _Unrecorded()  # attempts that are still running begin no further gate
        workers.close(patiently=True)
        remove_tree(copy.folder)


def _empty_copy(original: Build) -> Build:
    copy = Build(original.folder / "replay")
    remove_tree(copy.folder)
    copy.store.create()
    write_atomic(copy.store.folder / "objects/info/alternates", f"{original.store.folder / 'objects'}\n")
    write_json(copy.folder / "request.json", original.request)
    store_variables(copy.folder, read_variables(original.folder))
    return copy


def _context(run: Run, sandbox: Sandbox, workers: Workers) -> Context:
    now = run.checkpoint
    context = run.context(sandbox, lambda brief: "", lambda role: _NoModel())
    context.settings = replace(context.settings, orchestrator=now.limits)
    context.engines = context.engines.falling_back(now.options.engine or context.settings.coder.engine)
    context.delivers, context.workers = False, workers
    return context


def _first_stray_tool_step(trail: Audit) -> Event | None:
    """Tool results are read back by their place, so a reply that asks for another call would go unseen."""
    asked = set[tuple[str, ToolCall]]()
    for event in filter(trail.stands, trail.events("model", "tool")):
        if event.kind == "model" and (stored := trail.find(event.key, ModelCall)):
            asked |= {(event.task, call) for call in stored.reply.message.tool_calls}
        elif (step := trail.find(event.key, ToolStep)) and (event.task, step.call) not in asked:
            return event
    return None


def _apply(run: Run, event: Event, step: Step, then: Checkpoint) -> None:
    """What the user did is taken from the record."""
    now, copied = run.checkpoint, msgspec.convert(msgspec.to_builtins(then), Checkpoint)
    for name in step.patch.keys() - {"state"}:
        setattr(now, name, getattr(copied, name))
    if step.trigger == "confirmed" and now.brief:
        run.build.save(now.brief)
    run.fire(Move(step.trigger, event.summary)) if step.trigger else run.record(event.summary)


def _take(run: Run, context: Context, original: Build, event: Event, then: Checkpoint) -> str:
    """Take the next step, and say how it differs from the original's."""
    now, source = run.checkpoint, run.checkpoint.state
    context.workers.next_key = event.task
    try:
        run.step(context)
    except _Unrecorded as error:
        return str(error)
    if now.state is not then.state:
        values = {"source": source, "now": now.state, "then": then.state}
        why = now.setback.summary if now.setback else ""
        return tr("{source} led to {now}, but originally to {then}. {why}", why=why, **values).strip()
    for what, again, first in _comparisons(source, run.build, now, original, then):
        if again != first:
            return _in_words(what, msgspec.to_builtins(again), msgspec.to_builtins(first))
    return ""


def _comparisons(
    source: State, copy: Build, now: Checkpoint, original: Build, then: Checkpoint
) -> Iterator[Comparison]:
    """Lazy and in order, so that each may rely on the agreement of those before it."""
    yield tr("the brief"), now.brief, then.brief
    yield tr("the tasks"), list(now.tasks), list(then.tasks)
    if source is State.PLANNING:
        yield tr("the run command"), now.launch, then.launch
        yield from ((key, copy.task(key), original.task(key)) for key in now.tasks)
    yield tr("the tasks"), now.tasks, then.tasks
    if source is State.EXECUTING:
        key, attempt = then.current, then.tasks[then.current].attempt
        what = tr("{task}, attempt {attempt}", task=key, attempt=attempt)
        yield what, _gist(copy, copy.result(key, attempt)), _gist(copy, original.result(key, attempt))
    elif now.state is State.DONE:
        again, first = (build.verification(now.version) for build in (copy, original))
        if again and first:
            yield tr("the project"), copy.store.tree(again.tree).entries, copy.store.tree(first.tree).entries
            yield tr("the evidence"), again.evidence, first.evidence


def _gist(build: Build, result: AttemptResult) -> dict[str, object]:
    """Without a failure's detail, which may hold times and random names."""
    return {
        "files": build.store.tree(result.tree).entries,
        "gates": result.gates.failure.summary if result.gates.failure else "green",
        "opinion": result.opinion,
        "rulings": result.rulings,
    }


def _in_words(what: str, again: object, first: object) -> str:
    """Name the innermost field that differs."""
    if isinstance(again, dict) and isinstance(first, dict):
        name = next(name for name in again | first if again.get(name) != first.get(name))
        return _in_words(f"{what}: {name}", again.get(name), first.get(name))
    now, then = (one_line(str(value), 200) for value in (again, first))
    return tr("{what} is now {now}; originally {then}", what=what, now=now, then=then)
