"""Which engine writes an attempt's code. Whichever it is, the same gates judge the result."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct

from hive.engines.builtin import Assignment, Draft, coder_prompt, write_code
from hive.engines.records import Engine, load_engines
from hive.errors import UsageError
from hive.i18n import english, tr
from hive.models.types import Meter, Model
from hive.progress import Progress, publish
from hive.roles.advice import advice_text
from hive.roles.models import headers_of, seat_of
from hive.roles.replies.files import prose
from hive.roles.task_context import TaskContext
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings
from hive.text import one_line
from hive.workspace.snapshots import snapshot

BUILT_IN = "llm"
_PREFERRED = "reasonix"


class EngineRun(Struct):
    engine: str
    tree: str
    refusals: list[str]
    failure: str
    text: str


@dataclass(frozen=True)
class External:
    engine: Engine
    name: str
    endpoint_of: Callable[[str], Endpoint]  # each by the role's name
    model_of: Callable[[str], Model]
    meter_of: Callable[[str, str], Meter]


@dataclass(frozen=True)
class Engines:
    external: External | None = None
    falls_back: bool = True

    def write(self, attempt: TaskContext, assignment: Assignment) -> Draft:
        run = attempt.services.journal.find(f"{attempt.key}.engine", EngineRun)
        if run is None and self.external:
            run = _run_external(self.external, attempt, assignment, self.falls_back)
        if run is None or (run.failure and self.falls_back):
            return write_code(attempt, assignment)
        tree = assignment.tree.store.tree(run.tree)
        failed_outright = run.failure and tree.sha == assignment.tree.sha
        return Draft(tree, [run.failure] if failed_outright else run.refusals, run.engine, prose(run.text))


def pick_engine(
    name: str,
    settings: Settings,
    endpoint: Endpoint,
    warn: Callable[[str], None],
    *,
    has_images: bool = False,
) -> tuple[Engine | None, str]:
    """The external engine to use, if any, and why `auto` has none. A chosen one that cannot run is an error."""
    if name == BUILT_IN:
        return None, ""
    engines = load_engines(settings, warn)
    if name != "auto" and name not in engines:
        # The choice arrives in lower case, while a record keeps the name that the user wrote.
        name = next((known for known in engines if known.lower() == name), name)
    if name != "auto" and name not in engines:
        names = ", ".join(["auto", BUILT_IN, *engines])
        raise UsageError(tr("There is no engine {name!r}. Choose one of: {names}.", name=name, names=names))
    engine = engines[_PREFERRED if name == "auto" else name]
    if name == "auto" and not engine.installed():
        return None, english("Reasonix is not installed, so the built-in Coder writes the code")
    from hive.engines.external import obstacle

    if not (problem := english("it cannot be shown images") if has_images else obstacle(engine, endpoint)):
        return engine, ""
    if name == "auto":
        return None, english("The built-in Coder writes the code, not Reasonix: {problem}", problem=problem)
    raise UsageError(tr("The engine {name} cannot run: {problem}", name=name, problem=problem))


def engine_name(chosen: str) -> str:
    return _PREFERRED if chosen == "auto" else chosen


def _run_external(
    external: External, attempt: TaskContext, assignment: Assignment, falls_back: bool
) -> EngineRun:
    from hive.engines.external import obstacle, run_engine
    from hive.engines.routes import route_for

    context, task, started = attempt.context, attempt.task, time.monotonic()
    role, journal = context.roles[task.role], attempt.services.journal
    room, secrets = context.settings.orchestrator.prompt_tokens, attempt.opening.secrets
    opening = attempt.opening.messages(role.name, 3 * room, [*task.files, task.tests], has_tools=False)
    parts = [
        *opening,
        coder_prompt(attempt, assignment, room, tools="own"),
        advice_text(attempt.services.advice()),
    ]
    prompt = "\n\n".join(parts).rstrip()
    # An engine reads what it likes, so files that hold secrets are not there.
    withheld = {path: assignment.tree.entries[path] for path in secrets.paths if path in assignment.tree}
    start = assignment.tree.overlay(dict.fromkeys(withheld))
    seat = seat_of(role.name, is_retry=bool(assignment.feedback) or task.plan > 1)
    if obstacle(external.engine, endpoint := external.endpoint_of(seat)) or (
        route_for(external.engine, endpoint).endpoint is not endpoint
    ):
        seat = role.name  # the engine cannot speak to the stronger model
    publish(Progress("activity", external.name, task.key))
    with attempt.set_up(start) as checkout:
        checkout.worktree.make_repository(start)
        done = run_engine(
            external.engine,
            prompt=secrets.masked(journal.redact(prompt)),
            tree=checkout.folder,
            scratch=checkout.scratch,
            model=external.model_of(seat),
            endpoint=external.endpoint_of(seat),
            meter=external.meter_of(seat, task.key),
            headers=headers_of(role.name, task),
            sandbox=checkout.sandbox,
            env=checkout.env_without_values,
            readable=checkout.policy.readable,
            seconds=context.settings.coder.deadline_seconds,
        )
        tree, refusals = snapshot(checkout.folder, start, context.recipe.ignored, task.files)
    tree = tree.overlay(dict(withheld))
    # An engine's exit status is no proof of work.
    failure = done.failure
    if done.ok and tree.sha == assignment.tree.sha:
        failure = english("{engine} changed no file", engine=external.name)
    summary = (failure if len(failure) < 300 else one_line(failure, 300)) or english(
        "{engine} wrote the code", engine=external.name
    )
    if failure and falls_back:
        summary = english("The built-in Coder takes over, as {failure}", failure=summary)
    run = EngineRun(external.name, tree.sha, refusals, failure, done.text)
    key, seconds = f"{attempt.key}.engine", time.monotonic() - started
    journal.record("note", summary, run, key=key, task=task.key, seconds=seconds)
    return run
