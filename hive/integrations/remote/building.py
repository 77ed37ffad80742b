"""A thread is one build. Its first message is the idea, and each later one an answer, a hint or a change."""

import time
from contextlib import suppress

from hive import api
from hive.builds.outcome import Outcome
from hive.builds.states import State
from hive.builds.store import Build
from hive.i18n import tr, translated
from hive.integrations.remote.jobs import Job, Order, Result, Start, billed, thread_dir
from hive.report.privacy import path_hider
from hive.report.writing import report_markdown
from hive.settings.paths import workspaces_dir
from hive.settings.schema import Settings
from hive.storage.files import write_atomic


def build_for(job: Job, order: Order, settings: Settings) -> Result:
    """Safe to run again after a kill at any point: the message is taken up once."""
    if not (start := job.read(Start)) and (build := _build_of(order)):
        _wait_for(build)
        job.write(start := Start(build.id, _moves(build), billed(build.folder)))
    outcome = _go_on(start, order, settings) if start else _begin(job, order, settings)
    if outcome.is_waiting and not (outcome.questions or outcome.plan or outcome.error):
        # As under --yes, so that the Architect's examples do not pass for the user's.
        outcome = api.resume(outcome.build, yes=True)
    return _told(outcome)


def _begin(job: Job, order: Order, settings: Settings) -> Outcome:
    def note_build(event: api.Event | api.Progress) -> None:
        if event.kind == "opened":  # before anything is paid for
            job.write(Start(event.summary, moves=-1))
            write_atomic(thread_dir(order) / "build", event.summary)

    return api.build(
        f"{order.text}\n\n{order.background}",
        in_=settings.remote.repository,
        budget_tokens=order.allowance,
        on_event=note_build,
    )


def _go_on(start: Start, order: Order, settings: Settings) -> Outcome:
    write_atomic(thread_dir(order) / "build", start.build)
    _wait_for(build := Build(workspaces_dir() / start.build))
    # No message raises the build's cap. Its owner can, with `hive resume --budget-tokens`.
    cap = max(settings.budget.tokens, build.checkpoint().options.budget_tokens or 0)
    cap = min(cap, start.spent.total_tokens + order.allowance)
    outcome = api.status(build.id)
    if _moves(build) != start.moves:
        return outcome if outcome.state is State.FAILED else api.resume(build.id, budget_tokens=cap)
    if outcome.state is State.DONE:
        return api.change(order.text, build=build.id, budget_tokens=cap)
    if outcome.is_waiting:
        return api.resume(build.id, answer=order.text, budget_tokens=cap)
    return api.resume(build.id, hint=order.text, budget_tokens=cap)


def _build_of(order: Order) -> Build | None:
    """None too once `hive cleanup` has removed it."""
    with suppress(FileNotFoundError):
        folder = workspaces_dir() / (thread_dir(order) / "build").read_text()
        return Build(folder) if folder.is_dir() else None
    return None


def _moves(build: Build) -> int:
    return sum(1 for _ in build.audit().events("transition"))


def _wait_for(build: Build) -> None:
    """Its owner may be running it by hand."""
    while build.is_running():
        time.sleep(0.5)


def _told(outcome: Outcome) -> Result:
    build = Build(workspaces_dir() / outcome.build)
    hide = path_hider(build, outcome.project or build.request.existing)
    label = tr("Build `{build}`, {tokens:,} tokens so far.", build=build.id, tokens=outcome.tokens)
    if outcome.is_waiting and not outcome.error:
        return Result(f"{report_markdown(build).decode()}\n{label}")
    if outcome.state not in (State.DONE, State.FAILED):
        why = hide(outcome.error or translated(outcome.stopped or ""))
        remedy = tr("Once that is mended on HIVE's machine, another message here goes on with it.")
        return Result(failure=f"{why} {remedy} {label}")
    evidence = report_markdown(build).decode()
    if outcome.state is State.FAILED:
        advice = tr("Reply with a hint, and HIVE tries again.")
        return Result(f"{evidence}\n{advice} {label}", tr("The build failed."))
    where = (
        tr("The work is on the branch `{branch}`.", branch=outcome.branch)
        if outcome.branch
        else tr("`hive status {build}` on HIVE's machine shows where the project is.", build=build.id)
    )
    return Result(f"{evidence}\n{where} {tr('Reply with a change to get the next version.')} {label}")
