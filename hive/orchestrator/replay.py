"""Running a build again from its audit trail. Replies and tool results are read back; gates really run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
from msgspec import structs

from hive.builds.checkpoint import Checkpoint
from hive.builds.ledger import Step, broken_trail, patched, steps
from hive.builds.states import State
from hive.builds.store import Build
from hive.errors import HiveError
from hive.i18n import tr
from hive.models.types import Model, OnText, Reply, Request, ToolCall
from hive.orchestrator.context import BuildContext
from hive.orchestrator.machine import Move
from hive.orchestrator.runner import BuildRunner
from hive.recipes.variables import read_variables, store_variables
from hive.roles.conversation import ToolStep
from hive.roles.models import ModelCall
from hive.settings.schema import Settings
from hive.storage.audit import Event
from hive.storage.encoding import to_builtins
from hive.storage.files import remove_tree, write_atomic, write_json
from hive.storage.journal import Journal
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
    runner = BuildRunner(copy, settings, original=Journal(trail))
    stray, then = _first_stray_tool_step(Journal(trail)), Checkpoint()
    context: BuildContext | None = None
    count = 0
    try:
        for event, step in recorded:
            if stray and stray.number < event.number:
                what = tr("{task}: no stored reply asks for {call}", task=stray.task, call=stray.summary)
                return Replayed(count, what, stray.number)
            then = msgspec.convert(patched(to_builtins(then), step.patch), Checkpoint)
            if step.source in _USERS_MOVES:
                _apply(runner, event, step, then)
                context = None  # the settings may have changed
            else:
                context = context or _context(runner, sandbox)
                if difference := _take(runner, context, original, event, then):
                    return Replayed(count, difference, event.number)
            count += bool(step.trigger)
        return Replayed(count)
    finally:
        runner.journal.stop.set(_Unrecorded())  # attempts that are still running begin no further gate
        runner.workers.close(patiently=True)
        remove_tree(copy.folder)


def _empty_copy(original: Build) -> Build:
    copy = Build(original.folder / "replay")
    remove_tree(copy.folder)
    copy.store.create()
    write_atomic(copy.store.folder / "objects/info/alternates", f"{original.store.folder / 'objects'}\n")
    write_json(copy.folder / "request.json", original.request)
    store_variables(copy.folder, read_variables(original.folder))
    return copy


def _context(runner: BuildRunner, sandbox: Sandbox) -> BuildContext:
    context = runner.context(sandbox, lambda subject: "", lambda role: _NoModel())
    settings = structs.replace(context.settings, orchestrator=runner.checkpoint.limits)
    return replace(context, settings=settings, delivers=False)


def _first_stray_tool_step(trail: Journal) -> Event | None:
    """Tool results are read back by their place, so a reply that asks for another call would go unseen."""
    asked = set[tuple[str, ToolCall]]()
    for event in trail.audit.events("model", "tool"):
        if trail.audit.keys.get(event.key) != event.number:
            continue  # a later event has taken its place
        if event.kind == "model" and (stored := trail.find(event.key, ModelCall)):
            asked |= {(event.task, call) for call in stored.reply.message.tool_calls}
        elif (step := trail.find(event.key, ToolStep)) and (event.task, step.call) not in asked:
            return event
    return None


def _apply(runner: BuildRunner, event: Event, step: Step, then: Checkpoint) -> None:
    """What the user did is taken from the record."""
    checkpoint = runner.checkpoint.changed(
        **{name: getattr(then, name) for name in step.patch.keys() - {"state"}}
    )
    if "brief" in step.patch and checkpoint.brief and checkpoint.brief.confirmed_by:
        runner.build.save(checkpoint.brief)
    if step.trigger:
        runner.fire(Move(step.trigger, event.summary, checkpoint=checkpoint))
    else:
        runner.record(event.summary, checkpoint)


def _take(runner: BuildRunner, context: BuildContext, original: Build, event: Event, then: Checkpoint) -> str:
    """Take the next step, and say how it differs from the original's."""
    source = runner.checkpoint.state
    context.workers.next_key = event.task
    try:
        runner.step(context)
    except _Unrecorded as error:
        return str(error)
    if (replayed := runner.checkpoint).state is not then.state:
        values = {"source": source, "now": replayed.state, "then": then.state}
        why = replayed.setback.summary if replayed.setback else ""
        return tr("{source} led to {now}, but originally to {then}. {why}", why=why, **values).strip()
    for what, again, first in _comparisons(source, runner.build, replayed, original, then):
        if again != first:
            return _in_words(what, to_builtins(again), to_builtins(first))
    return ""


def _comparisons(
    source: State, copy: Build, replayed: Checkpoint, original: Build, then: Checkpoint
) -> Iterator[Comparison]:
    """Lazy and in order, so that each may rely on the agreement of those before it."""
    yield tr("the brief"), replayed.brief, then.brief
    yield tr("the tasks"), list(replayed.tasks), list(then.tasks)
    if source is State.PLANNING:
        yield tr("the run command"), replayed.launch, then.launch
        yield from ((key, copy.task(key), original.task(key)) for key in replayed.tasks)
    yield tr("the tasks"), replayed.tasks, then.tasks
    if source is State.EXECUTING:
        key, attempt = then.current, then.tasks[then.current].attempt
        what = tr("{task}, attempt {attempt}", task=key, attempt=attempt)
        yield what, _gist(copy, copy.result(key, attempt)), _gist(copy, original.result(key, attempt))
    elif replayed.state is State.DONE:
        again, first = (build.verification(replayed.version) for build in (copy, original))
        if again and first:
            yield tr("the project"), copy.store.tree(again.tree).entries, copy.store.tree(first.tree).entries
            proved, originally = (
                [(entry.status, entry.tests) for entry in each.evidence] for each in (again, first)
            )
            yield tr("the evidence"), proved, originally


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
    replayed, then = (one_line(str(value), 200) for value in (again, first))
    return tr("{what} is now {now}; originally {then}", what=what, now=replayed, then=then)
