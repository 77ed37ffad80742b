"""A pull request's new review comments and red checks, and its moved base, as the build's next versions."""

import re
from collections.abc import Iterator
from pathlib import Path

from hive.builds.checkpoint import Checkpoint
from hive.builds.states import State
from hive.errors import UsageError
from hive.forges.address import require_address
from hive.forges.clone import Clone
from hive.forges.forge import Forge, is_marked
from hive.forges.quoting import quotation, said
from hive.forges.records import CheckRun, Comment, Pull, Status
from hive.forges.rest import ForgeError
from hive.i18n import english, tr
from hive.orchestrator.requests import Adopt, checked_words
from hive.orchestrator.runner import BuildRunner
from hive.orchestrator.versions import merging_version, next_version
from hive.settings.load import warn_once
from hive.text import clip

Point = tuple[str, tuple[str, str]]  # its id, and what is quoted of it
_LOG_LINES, _CHECK_CHARACTERS = 60, 6_000


def request_revision(runner: BuildRunner, adopt: Adopt) -> None:
    """What is to be answered is on record with the first of the versions, so a crash loses and repeats none of it."""
    build, checkpoint, link = runner.build, runner.checkpoint, runner.checkpoint.forge
    if not (link and link.pull) or checkpoint.only_judges:
        raise UsageError(
            tr("Build {build} has no pull request. Open one with `hive resume {build} --pr`.", build=build.id)
        )
    forge = Forge(require_address(link.url))
    if (pull := forge.pull(link.pull)).state != "open":
        raise UsageError(tr("{url} is no longer open. Begin new work with `hive build`.", url=pull.html_url))
    points = {
        key: part
        for key, part in (*_comments(forge, pull), *_red_checks(forge, pull))
        if key not in link.handled
    }
    purpose = (
        f"The work is now pull request #{pull.number}. The request is to mend it, as the feedback below asks."
    )
    quote = checked_words(quotation(purpose, link.url, points.values()), runner.settings) if points else ""
    checkpoint = checkpoint.changed(options=adopt(checkpoint.options, build))
    checkpoint = _with_quote(checkpoint, quote).with_forge(
        handled=[*link.handled, *points], base=pull.base.ref
    )
    if checkpoint.state is not State.DONE:
        runner.record(english("resumed"), checkpoint)
        return
    clone, ours = Clone(Path(checkpoint.project), forge.address), checkpoint.versions[-1].commit
    theirs, base = (clone.fetch(f"refs/heads/{name}") for name in (link.branch, pull.base.ref))
    start = clone.joined(
        clone.joined(ours, theirs or ours, link.branch, link.branch), base, pull.base.ref, link.branch
    )
    if start not in (ours, theirs):
        runner.fire(merging_version(build, checkpoint, base, start))
    elif checkpoint.next_quote:
        runner.fire(next_version(build, checkpoint, start=start))
    else:
        runner.record("", checkpoint)
        warn_once(
            tr("{url} has no new comment and no red check, and its base has not moved.", url=pull.html_url)
        )


def _with_quote(checkpoint: Checkpoint, quote: str) -> Checkpoint:
    """It may be the answer to why the Architect could make nothing of the last feedback."""
    version = checkpoint.versions[-1]
    if quote and checkpoint.state is State.FAILED and not checkpoint.has_confirmed_brief:
        return checkpoint.with_latest(
            request=f"{version.request}\n\n{quote}", quoted=version.quoted + 2 + len(quote)
        )
    return checkpoint.changed(next_quote=f"{checkpoint.next_quote}\n\n{quote}".strip())


def _comments(forge: Forge, pull: Pull) -> Iterator[Point]:
    found = {f"comment-{each.id}": each for each in forge.comments(pull.number)}
    for review in forge.rest.pages(f"pulls/{pull.number}/reviews", Comment):
        if (
            not review.dismissed
            and review.state not in ("PENDING", "DISMISSED")
            and forge.can_write(review.user)
        ):
            found |= {} if review.state == "APPROVED" else {f"review-{review.id}": review}
            on_lines = forge.rest.pages(f"pulls/{pull.number}/reviews/{review.id}/comments", Comment)
            found |= {f"line-{each.id}": each for each in on_lines if not each.resolver}
    for key, comment in found.items():
        if (comment.body or "").strip() and not is_marked(comment.body) and forge.can_write(comment.user):
            yield key, said(comment)


def _red_checks(forge: Forge, pull: Pull) -> Iterator[Point]:
    """A check that is run again on the same commit is not new."""
    commit, heading = pull.head.sha, "This check fails:"
    for status in forge.rest.pages(f"commits/{commit}/status", Status, "statuses"):
        if (status.state or status.status) in ("failure", "error"):
            yield (
                f"{commit[:12]}-{status.context}",
                (heading, f"{status.context}\n{status.description or ''}"),
            )
    for run in (
        ()
        if forge.address.is_gitea
        else forge.rest.pages(f"commits/{commit}/check-runs", CheckRun, "check_runs")
    ):
        if run.conclusion in ("failure", "timed_out"):
            told = (run.name, run.output.title, run.output.summary, run.output.text, _end_of_log(forge, run))
            yield (
                f"{commit[:12]}-{run.name}",
                (heading, clip("\n".join(filter(None, told)), _CHECK_CHARACTERS)),
            )


def _end_of_log(forge: Forge, run: CheckRun) -> str:
    """A job of Actions has its check's id. What follows its last error is only the cleaning up."""
    try:
        log = forge.rest.call("GET", f"actions/jobs/{run.id}/logs").text
    except ForgeError as error:
        if not error.status:
            raise
        return ""
    lines = [re.sub(r"^\ufeff?\d{4}-\S+Z ", "", line) for line in log.splitlines()]
    end = max((at for at, line in enumerate(lines, 1) if line.startswith("##[error]")), default=len(lines))
    return "\n".join(lines[:end][-_LOG_LINES:])
