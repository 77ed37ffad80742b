"""A task for a coding CLI. It works in its thread's own folder, and what it says is the reply."""

import os
from pathlib import Path

from hive.builds.budget import BuildBudget
from hive.builds.checkpoint import Options
from hive.engines.external import obstacle, run_engine
from hive.engines.records import load_engines
from hive.errors import Stopped
from hive.i18n import tr
from hive.integrations.remote.jobs import Job, Order, Result, thread_dir
from hive.models.types import Usage
from hive.orchestrator.providers import ModelPool, endpoint_for
from hive.roles.profiles import load_roles
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.settings.secrets import redactor
from hive.storage.audit import Audit
from hive.storage.files import remove_tree
from hive.storage.journal import Journal
from hive.workspace.sandbox import Sandbox, toolchain_paths

_PROMPT = """\
You are answering a message in a chat thread. Your last words are posted there as the reply.
The working folder is yours for this thread, and holds whatever you have done in it so far.

{background}

The message:

{text}
"""


class _TaskBudget(BuildBudget):
    def refusal(self, wanted: Usage, *, dollars: bool) -> Stopped:
        return Stopped(
            tr("The task's budget is spent. Ask for less at a time, or raise `budget` in hive.json.")
        )


def engine_problem(name: str, settings: Settings) -> str:
    """Why this engine cannot take a server's tasks. Empty if it can."""
    if not (engine := load_engines(settings).get(name)):
        return tr("There is no engine {name}. `hive setup` lists them.", name=name)
    if not engine.wires:  # it would hold the provider's key, and its spending could not be cut off
        return tr("{name} bypasses HIVE's gateway, so no budget could stop it. Give it `wires`.", name=name)
    return obstacle(engine, endpoint_for(load_roles(settings)["coder"], settings, Options()))


def run_engine_for(job: Job, order: Order, settings: Settings, sandbox: Sandbox) -> Result:
    if problem := engine_problem(order.engine, settings):
        return Result(failure=problem)
    journal = Journal(Audit(job.folder / "audit"), redact=redactor(settings))
    budget = _TaskBudget(journal, order.allowance, settings.budget.usd)
    pool = ModelPool(settings, load_roles(settings), Options(), budget, warn_once)
    (folder := thread_dir(order) / "files").mkdir(parents=True, exist_ok=True)
    opened = [Path(path).expanduser() for path in settings.sandbox.readable]
    try:
        done = run_engine(
            load_engines(settings)[order.engine],
            prompt=_PROMPT.format(background=order.background, text=order.text),
            tree=folder,
            scratch=job.folder / "scratch",
            model=pool.model_of("coder"),
            endpoint=pool.endpoint_of("coder"),
            meter=pool.engine_meter("coder", ""),
            headers={"X-Hive-Role": "coder"},
            sandbox=sandbox,
            env={"LANG": "C.UTF-8", "PATH": os.environ.get("PATH", os.defpath)},
            readable=(*opened, *toolchain_paths("sh", "python3")),
            seconds=settings.coder.deadline_seconds,
        )
    finally:
        remove_tree(job.folder / "scratch")
    if done.ok and done.text.strip():
        return Result(done.text)
    return Result(failure=done.failure or tr("{engine} gave no reply. Ask again.", engine=order.engine))
