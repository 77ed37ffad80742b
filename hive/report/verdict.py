"""The top of the page: where the build stands, what to do next, and what deserves a second look."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from hive.builds.states import State
from hive.i18n import tr, translated
from hive.report.dossier import Dossier, Edition, TaskView
from hive.text import one_line


@dataclass(frozen=True)
class Headline:
    tone: str  # good, bad, warn or busy
    badge: str
    sentence: str
    detail: str = ""
    command: str = ""


@dataclass(frozen=True)
class Concern:
    label: str
    text: str
    task: str = ""
    grave: bool = False


def verdict_of(dossier: Dossier) -> Headline:
    checkpoint, build = dossier.checkpoint, dossier.request.build
    if checkpoint.state is State.DONE:
        branch = checkpoint.versions[-1].branch
        return Headline("good", "DONE", _done(dossier), command=branch and f"git merge {shlex.quote(branch)}")
    if dossier.running:
        sentence = tr("Still running, in {state}. This page shows the work so far.", state=checkpoint.state)
        return Headline("busy", tr("RUNNING"), sentence, command=f"hive status {build} --wait")
    if checkpoint.state is State.FAILED:
        summary = checkpoint.setback.summary if checkpoint.setback else ""
        detail = checkpoint.setback.detail if checkpoint.setback else ""
        sentence = tr("This version was not delivered. {reason}", reason=translated(summary))
        return Headline("bad", "FAILED", sentence, detail, f'hive resume {build} --hint "…"')
    if checkpoint.state is State.CONFIRMING:
        sentence = tr("The brief is waiting for you to confirm or amend it.")
        questions = "\n".join(checkpoint.brief.questions) if checkpoint.brief else ""
        return Headline("warn", tr("WAITING"), sentence, questions, f"hive resume {build} --answer yes")
    sentence = tr("Stopped in {state}, before delivery. Finished work is kept.", state=checkpoint.state)
    return Headline("warn", tr("STOPPED"), sentence, translated(checkpoint.stopped), f"hive resume {build}")


def _done(dossier: Dossier) -> str:
    if restored := dossier.checkpoint.versions[-1].restores:
        return tr(
            "Rolled back to the files of version {number}. The evidence is that version's; it was not run again.",
            number=restored,
        )
    if not dossier.current.verification:
        return tr("Delivered, but the record of its verification cannot be read.")
    if any(each.status not in ("verified", "kept") for each in dossier.current.requirements):
        return tr("A fresh copy installs and passes its checks, but not every requirement is verified.")
    if any(task.review and task.review.basis == "objection" for task in dossier.current.tasks):
        return tr("A fresh copy installs and passes its checks, but an objection of the Reviewer's is open.")
    return tr("A fresh copy installs and passes its checks, and every requirement has evidence.")


def concerns_of(dossier: Dossier, edition: Edition) -> list[Concern]:
    """The grave ones first."""
    concerns = list(_of_version(edition))
    concerns += [each for task in edition.tasks if task.status != "dropped" for each in _of_task(task)]
    if dossier.checkpoint.options.no_sandbox:
        concerns.append(Concern(tr("Sandbox"), tr("The build was allowed to run code without a sandbox.")))
    return sorted(concerns, key=lambda concern: not concern.grave)


def _of_version(edition: Edition) -> Iterator[Concern]:
    for gap in edition.gaps:
        yield Concern(tr("Unreadable"), gap, grave=True)
    for label, passed in edition.checks.items():
        if passed is False:
            yield Concern(tr("Your check fails"), label, grave=True)
    for each in edition.requirements:
        if each.status == "unverified":
            text = f"{each.number}. {each.text} ({translated(each.note)})"
            yield Concern(tr("Unverified"), text, grave=True)
        elif each.status == "failing":
            yield Concern(tr("Tests fail"), f"{each.number}. {each.text}", grave=True)
    for note in edition.verification.unguarded if edition.verification else ():
        yield Concern(tr("Not guarded"), translated(note), grave=True)
    for note in edition.chapter.unread:
        yield Concern(tr("Not checked"), translated(note))
    if failing := edition.chapter.baseline.failing:
        text = tr(
            "These tests did not pass before the work, and did not have to after it ({count}): {tests}",
            count=len(failing),
            tests=one_line(", ".join(failing), 300),
        )
        yield Concern(tr("Already red"), text)
    if brief := edition.brief:
        yield from (Concern(tr("Retired test"), test) for test in brief.changing)


def _of_task(task: TaskView) -> Iterator[Concern]:
    review, result = task.review, task.result
    issues = "; ".join(each.message for each in result.opinion.issues) if result and result.opinion else ""
    if review and review.basis == "objection":
        yield Concern(tr("Open objection"), issues or translated(review.reason), task.key, grave=True)
    elif review and review.basis == "override":
        yield Concern(tr("Override"), f"{translated(review.reason)}: {issues}".rstrip(": "), task.key)
    elif review and review.basis == "default" and result and result.changes:
        yield Concern(tr("Not reviewed"), translated(review.reason), task.key)
    labels = {"strike": tr("Test struck"), "rewrite": tr("Test sent back")}
    for ruling in task.rulings:
        if ruling.ruling in labels:
            text = f"{ruling.test}: {translated(ruling.reason)}".rstrip(": ")
            yield Concern(labels[ruling.ruling], text, task.key)
    if result and (packages := [entry for entry in result.packages.values() if entry]):
        yield Concern(tr("Dependencies"), ", ".join(packages), task.key)
    if result and result.strength and (survivors := result.strength.survivors):
        text = tr("Deliberate faults that no test noticed: {count}", count=len(survivors))
        yield Concern(tr("Weak tests"), text, task.key)
