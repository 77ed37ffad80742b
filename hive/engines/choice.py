"""Which engine writes an attempt's code. Whichever it is, the same gates judge the result."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct

from hive.engines.builtin import Assignment, Draft, coder_prompt, write_code
from hive.engines.records import Engine, load_engines
from hive.errors import UsageError
from hive.i18n import tr
from hive.models.types import Meter
from hive.roles.profiles import Role
from hive.roles.prompts import system_prompt
from hive.roles.workbench import Bench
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
    endpoint_of: Callable[[Role], Endpoint]
    meter_of: Callable[[Role, str], Meter]


@dataclass(frozen=True)
class Engines:
    external: External | None = None
    falls_back: bool = True

    def falling_back(self, chosen: str) -> "Engines":
        """Only `auto` falls back. An engine that the user chose answers for its own failures."""
        return Engines(self.external, chosen.lower() == "auto")

    def write(self, bench: Bench, assignment: Assignment) -> Draft:
        run = bench.team.audit.find(f"{bench.key}.engine", EngineRun)
        if run is None and self.external:
            run = _run_external(self.external, bench, assignment, self.falls_back)
        if run is None or (run.failure and self.falls_back):
            return write_code(bench, assignment)
        tree = assignment.tree.store.tree(run.tree)
        failed_outright = run.failure and tree.sha == assignment.tree.sha
        return Draft(tree, [run.failure] if failed_outright else run.refusals, run.engine)


def pick_engine(
    name: str, settings: Settings, endpoint: Endpoint, warn: Callable[[str], None]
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
        return None, tr("Reasonix is not installed, so the built-in Coder writes the code")
    from hive.engines.external import obstacle

    if not (problem := obstacle(engine, endpoint)):
        return engine, ""
    if name == "auto":
        return None, tr("The built-in Coder writes the code, not Reasonix: {problem}", problem=problem)
    raise UsageError(tr("The engine {name} cannot run: {problem}", name=name, problem=problem))


def engine_name(chosen: str) -> str:
    return _PREFERRED if chosen == "auto" else chosen


def _run_external(external: External, bench: Bench, assignment: Assignment, falls_back: bool) -> EngineRun:
    from hive.engines.external import run_engine

    team, task, started = bench.team, bench.task, time.monotonic()
    role = team.roles[task.role]
    instructions = coder_prompt(bench, assignment, team.settings.orchestrator.prompt_tokens, tools="own")
    team.audit.announce(task.key, external.name)
    with bench.site(assignment.tree) as site:
        site.checkout.make_repository(assignment.tree)
        done = run_engine(
            external.engine,
            prompt=team.redact(f"{system_prompt(role, small=False)}\n\n{instructions}"),
            tree=site.folder,
            scratch=site.scratch,
            model=team.model_of(role),
            endpoint=external.endpoint_of(role),
            meter=external.meter_of(role, task.key),
            headers=team.conversation(role, bench.key, task).headers,
            sandbox=site.sandbox,
            env=site.env_without_values,
            readable=site.policy.readable,
            seconds=team.settings.coder.deadline_seconds,
        )
        tree, refusals = snapshot(site.folder, assignment.tree, team.recipe.ignored, task.files)
    # An engine's exit status is no proof of work.
    failure = done.failure
    if done.ok and tree.sha == assignment.tree.sha:
        failure = tr("{engine} changed no file", engine=external.name)
    summary = one_line(failure, 300) or tr("{engine} wrote the code", engine=external.name)
    if failure and falls_back:
        summary = tr("The built-in Coder takes over, as {failure}", failure=summary)
    run = EngineRun(external.name, tree.sha, refusals, failure, done.text)
    key, seconds = f"{bench.key}.engine", time.monotonic() - started
    team.audit.record("note", summary, run, key=key, task=task.key, seconds=seconds)
    return run
