"""The top of the page: where the build stands, what to do next, and what is not proved."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from hive.builds.states import State
from hive.i18n import tr, translated
from hive.report import summary
from hive.report.dossier import Dossier, Edition, TaskView
from hive.report.wording import statuses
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
    unproved: bool = False  # a gap in the evidence, which the page leads with


def verdict_of(dossier: Dossier) -> Headline:
    checkpoint, build = dossier.checkpoint, dossier.request.build
    if dossier.verdict:
        return _judgement(dossier, dossier.verdict)
    if checkpoint.state is State.DONE:
        branch = checkpoint.versions[-1].branch
        return Headline("good", "DONE", _done(dossier), command=branch and f"git merge {shlex.quote(branch)}")
    if dossier.running:
        sentence = tr("Still running, in {state}. This page shows the work so far.", state=checkpoint.state)
        return Headline("busy", tr("RUNNING"), sentence, command=f"hive status {build} --wait")
    if checkpoint.state is State.FAILED:
        reason = translated(checkpoint.setback.summary) if checkpoint.setback else ""
        detail = checkpoint.setback.detail if checkpoint.setback else ""
        sentence = tr("This version was not delivered. {reason}", reason=reason)
        if checkpoint.only_judges:
            sentence = tr("The change could not be judged. {reason}", reason=reason)
        return Headline("bad", "FAILED", sentence, detail, f'hive resume {build} --hint "…"')
    if proposal := checkpoint.open_proposal:
        sentence, titles = (
            tr("The plan is waiting for you to approve or amend it."),
            (t.title for t in proposal.tasks),
        )
        return Headline(
            "warn", tr("WAITING"), sentence, "\n".join(titles), f"hive resume {build} --answer yes"
        )
    if checkpoint.state is State.CONFIRMING:
        sentence = tr("The brief is waiting for you to confirm or amend it.")
        questions = "\n".join(checkpoint.brief.questions) if checkpoint.brief else ""
        return Headline("warn", tr("WAITING"), sentence, questions, f"hive resume {build} --answer yes")
    sentence = tr("Stopped in {state}, before delivery. Finished work is kept.", state=checkpoint.state)
    if checkpoint.only_judges:
        sentence = tr("Stopped in {state}, before a verdict. Finished work is kept.", state=checkpoint.state)
    return Headline("warn", tr("STOPPED"), sentence, translated(checkpoint.stopped), f"hive resume {build}")


def _judgement(dossier: Dossier, verdict: str) -> Headline:
    tone = {"verified": "good", "refuted": "bad", "unproved": "warn"}[verdict]
    meaning = summary.verdict_meaning(verdict, (each.status for each in dossier.current.requirements))
    detail = ""
    if setback := dossier.checkpoint.setback:
        more = summary.further_detail(setback)
        detail = f"{summary.reason(setback, is_judged=True)}\n{more}".strip()
    command = f'hive resume {dossier.request.build} --hint "…"' if verdict == "unproved" else ""
    return Headline(tone, summary.verdict_name(verdict), meaning, detail, command)


def _done(dossier: Dossier) -> str:
    if restored := dossier.checkpoint.versions[-1].restores:
        return tr(
            "Rolled back to the files of version {number}. The evidence is that version's; it was not run again.",
            number=restored,
        )
    if not dossier.current.verification:
        return tr("Delivered, but the record of its verification cannot be read.")
    found = [each.status for each in dossier.current.requirements]
    is_contested = any(task.review and task.review.basis == "objection" for task in dossier.current.tasks)
    if is_contested and set(found) <= set(summary.MET):
        return tr("A fresh copy installs and passes its checks, but an objection of the Reviewer's is open.")
    return summary.what_passes(found)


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
    for each in edition.requirements:
        text = f"{each.number}. {each.text}" + (f" ({translated(each.note)})" if each.note else "")
        if each.status in ("unmet", "unverified", "inspected"):
            label = statuses()[each.status].capitalize()
            yield Concern(label, text, grave=each.status != "inspected", unproved=True)
        elif each.status == "failing":
            yield Concern(tr("Tests fail"), text, grave=True, unproved=True)
    for label, passed in edition.checks.items():
        if passed is False:
            yield Concern(tr("Your check fails"), label, grave=True, unproved=True)
    for point in summary.look_points(edition.second_look, is_mended=bool(edition.version.commit)):
        if not point.holds:
            yield Concern(tr("Second look"), point.text, grave=True, unproved=True)
    for change in edition.protected:
        text, is_open = summary.protected_point(change).text, not change.ruling
        yield Concern(tr("Protected"), text, grave=is_open, unproved=is_open)
    for note in edition.verification.unguarded if edition.verification else ():
        yield Concern(tr("Not guarded"), translated(note), grave=True, unproved=True)
    for note in summary.skipped_look(edition.second_look):
        yield Concern(tr("Not guarded"), note, unproved=True)
    for note in edition.chapter.unread:
        yield Concern(tr("Not checked"), translated(note), unproved=True)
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
    if result:
        yield from (Concern(tr("The Coder says"), caveat, task.key) for caveat in result.caveats)
        yield from (Concern(tr("Doubt"), translated(doubt), task.key) for doubt in result.gates.doubts)
    if result and (packages := [entry for entry in result.packages.values() if entry]):
        yield Concern(tr("Dependencies"), ", ".join(packages), task.key)
    measures = (result.sabotage, result.strength) if result else ()
    if survivors := [each for measure in measures if measure for each in measure.survivors]:
        text = tr("Deliberate faults that no test noticed: {count}", count=len(survivors))
        yield Concern(tr("Weak tests"), text, task.key)
