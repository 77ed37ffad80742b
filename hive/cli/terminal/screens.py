"""A brief, and a build's outcome, as text. Whatever a model wrote is printed as plain characters."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from hive.builds.checkpoint import Proposal
from hive.builds.outcome import Outcome
from hive.builds.states import State
from hive.cli.terminal.evidence import Line, evidence_lines
from hive.i18n import tr, translated
from hive.models.types import Usage
from hive.report.summary import estimate, further_detail, reason, verdict_meaning, verdict_name
from hive.storage.records import Brief
from hive.text import clip, duration, one_line, printable

if TYPE_CHECKING:
    from hive.daemon.control import DaemonStatus
    from hive.orchestrator.asking import Answer


def spending(usage: Usage) -> str:
    tokens = tr("{count:,} tokens", count=usage.total_tokens)
    if usage.cached_tokens and usage.input_tokens:
        tokens += " " + tr("({share:.0%} of input cached)", share=usage.cached_tokens / usage.input_tokens)
    if usage.usd:
        return f"{tokens}, ${usage.usd:.4f}" + (" " + tr("(some unpriced)") if usage.unpriced_tokens else "")
    return f"{tokens} " + tr("(unpriced)") if usage.unpriced_tokens else tokens


def show(lines: Iterator[Line], *, err: bool = False) -> None:
    for line in lines:
        text, colour = line if isinstance(line, tuple) else (line, "")
        click.secho(
            printable(text), fg=colour or None, bold=bool(colour) and not text.startswith(" "), err=err
        )


def brief_lines(brief: Brief) -> Iterator[Line]:
    yield f"{brief.name}: {brief.summary}", "cyan"
    for title, entries in (
        (tr("Requirements"), [f"{number}. {text}" for number, text in enumerate(brief.requirements, 1)]),
        (tr("Assumptions"), [f"- {text}" for text in brief.assumptions]),
        (tr("Examples, which become your checks once you confirm"), brief.examples),
        (tr("Existing tests that will be retired"), brief.changing),
        (tr("Questions"), [f"{number}. {text}" for number, text in enumerate(brief.questions, 1)]),
    ):
        if entries:
            yield from ("", title, *(_indented(entry) for entry in entries))


def plan_lines(plan: Proposal) -> Iterator[Line]:
    yield tr("Requirements"), "cyan"
    yield from (_indented(f"{number}. {text}") for number, text in enumerate(plan.requirements, 1))
    yield from ("", (tr("Plan"), "cyan"))
    for task in plan.tasks:
        yield f"  {task.id}  {task.title}"
        for title, names in (
            (tr("files"), task.files),
            (tr("new tests"), [task.tests] * bool(task.tests)),
            (tr("packages"), task.packages),
            (tr("after"), task.depends_on),
        ):
            yield from [f"      {title}: {', '.join(names)}"] * bool(names)
    yield ""
    if plan.protected:
        yield tr("Existing tests and configuration that may change"), "yellow"
        yield from map(_indented, plan.protected)
    else:
        yield tr("No existing test or configuration may change.")
    yield from ("", estimate(plan))


def advice_receipt(outcome: Outcome) -> str:
    if outcome.running:
        return tr(
            "Build {build} has your advice. Each role reads it in its next request.", build=outcome.build
        )
    return tr(
        "Your advice is kept. The roles read it once you run `hive resume {build}`.", build=outcome.build
    )


def outcome_lines(outcome: Outcome) -> Iterator[Line]:
    name = outcome.brief.name if outcome.brief else outcome.build
    if outcome.verdict:
        yield from _judgement(outcome, outcome.verdict, name)
    elif outcome.state is State.DONE:
        yield from _done(outcome, name)
    elif outcome.is_waiting and outcome.brief:
        yield from plan_lines(outcome.plan) if outcome.plan else brief_lines(outcome.brief)
        yield ""
        yield tr("Waiting for you."), "yellow"
        yield "  " + tr('Answer or amend:  hive resume {build} --answer "…"', build=outcome.build)
        yield "  " + tr("Confirm:          hive resume {build} --answer yes", build=outcome.build)
        return
    else:
        yield from _unfinished(outcome, name)
    if outcome.owes_forge and outcome.state is State.DONE and not outcome.running:
        remedy = tr("Go on with `hive resume {build}`.", build=outcome.build)
        yield from (
            "",
            (tr("This is not on the forge yet.") + " " + translated(outcome.stopped or remedy), "yellow"),
        )
    yield ""
    yield f"{spending(outcome.usage)} · {duration(outcome.seconds)} · " + tr(
        "build {build}", build=outcome.build
    )


def _done(outcome: Outcome, name: str) -> Iterator[Line]:
    version = " " + tr("(version {number})", number=outcome.version) if outcome.version > 1 else ""
    yield f"DONE  {name}{version}", "green"
    yield tr("Project: {path}", path=outcome.project)
    if outcome.pull_request:
        yield tr("Pull request: {url}", url=outcome.pull_request)
    elif outcome.branch:
        yield tr("Branch:  {branch}  (take it with `git merge {branch}`)", branch=outcome.branch)
    elif outcome.run:
        yield from ("", tr("Run it"), f"  cd {shlex.quote(outcome.project or '.')}")
        yield from map(_indented, [*outcome.install, *outcome.run])
    yield from evidence_lines(outcome)


def _judgement(outcome: Outcome, verdict: str, name: str) -> Iterator[Line]:
    colours = {"verified": "green", "refuted": "red", "unproved": "yellow"}
    yield f"{verdict_name(verdict)}  {name}", colours[verdict]
    yield verdict_meaning(verdict, (each.status for each in outcome.requirements))
    yield from _failure_lines(outcome)
    yield from evidence_lines(outcome)
    yield ""
    if outcome.failing_tests:
        yield tr("Take the failing tests with `git apply {path}`.", path=shlex.quote(outcome.failing_tests))
    if verdict == "refuted":
        yield tr("Once the change is mended, run `hive verify` again.")
    elif verdict == "unproved":
        yield tr(
            'Try again with `hive resume {build}`, adding --hint "…" or another --model.', build=outcome.build
        )
    if outcome.report:
        yield tr("Report: {path}", path=outcome.report)
    if outcome.markdown:
        yield tr("For a pull request: {path}", path=outcome.markdown)


def _failure_lines(outcome: Outcome) -> Iterator[Line]:
    if not (failure := outcome.failure):
        return
    yield reason(failure, is_judged=outcome.judged)
    findings = outcome.second_look.findings if outcome.second_look else {}
    # The evidence that follows says these, and in the user's language.
    repeated = (
        *(f"{each.requirement}. {each.text} (" for each in outcome.requirements),
        *(f"{test}:" for test in findings),
    )
    detail = further_detail(failure)
    if detail and not failure.detail.startswith(repeated):
        yield _indented(clip(detail, 1200))


def answer_lines(answer: "Answer") -> Iterator[Line]:
    yield from ("", answer.answer, "")
    yield (
        (tr("Sources"), "cyan")
        if answer.citations
        else (tr("The answer cites no line, so nothing in it was checked."), "yellow")
    )
    for each in answer.citations:
        yield f"  {each.file}:{each.line}{f'-{each.last_line}' * (each.last_line > each.line)}  {each.text}"
    if answer.unfound:
        yield tr("Cited, but not in the repository: {places}", places=", ".join(answer.unfound)), "yellow"
    yield from ("", spending(answer.usage))


def _unfinished(outcome: Outcome, name: str) -> Iterator[Line]:
    if outcome.state is State.FAILED:
        yield f"FAILED  {name}", "red"
    elif outcome.running:
        yield f"{outcome.state}  {name}", "cyan"
    else:
        yield tr("Stopped in {state}: {name}", state=outcome.state, name=name), "yellow"
    if outcome.failure:
        yield from _failure_lines(outcome)
    elif outcome.stopped and not outcome.running:
        yield translated(outcome.stopped)
    if tasks := [task for task in outcome.tasks if task.status != "dropped"]:
        statuses = {"pending": tr("not accepted"), "running": tr("under way"), "accepted": tr("accepted")}
        yield ""
        for task in tasks:
            attempts = ", " + tr("attempt {number}", number=task.attempts) if task.attempts else ""
            yield f"  {task.key}  {one_line(task.title, 60)} ({statuses[task.status]}{attempts})"
    if outcome.requirements:
        yield from evidence_lines(outcome)
    if outcome.best_work:
        yield from ("", tr("The best work so far, which does not pass: {path}", path=outcome.best_work))
    if outcome.state is State.FAILED:
        yield tr(
            'Try again with `hive resume {build}`, adding --hint "…" or another --model.', build=outcome.build
        )
        yield tr("See what happened with `hive log {build}`.", build=outcome.build)
    elif not (outcome.running or outcome.stopped):
        yield tr("Go on with `hive resume {build}`.", build=outcome.build)


def queue_lines(daemon: "DaemonStatus") -> Iterator[Line]:
    yield ""
    if not daemon.running:
        yield tr("Daemon: not running")
    elif daemon.test_mode:
        yield tr("Daemon: running in test mode (pid {pid})", pid=daemon.pid)
    else:
        yield tr("Daemon: running (pid {pid})", pid=daemon.pid)
    states = {
        "queued": tr("queued"),
        "running": tr("running"),
        "waiting": tr("waiting"),
        "stopped": tr("stopped"),
        "error": tr("error"),
    }
    for entry in daemon.queue:
        if entry.state not in ("done", "failed"):
            yield f"  {entry.build}  {states.get(entry.state, entry.state)}  {entry.agent}"


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
