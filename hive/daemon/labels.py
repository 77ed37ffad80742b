"""Watching repositories for a label. All that it knows is in the builds and on the forge, so a kill costs nothing."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from hive import api
from hive.builds.budget import usage_of
from hive.builds.checkpoint import Checkpoint
from hive.builds.queue import is_queued
from hive.builds.states import State
from hive.builds.store import Build, builds_linked_to
from hive.errors import HiveError
from hive.forges.address import locate
from hive.forges.forge import Forge, is_marked
from hive.forges.publishing import tell_forge
from hive.forges.quoting import visible
from hive.forges.records import Issue
from hive.forges.sources import NotStarted
from hive.i18n import tr
from hive.orchestrator.runner import BuildRunner
from hive.report.markdown import as_text
from hive.settings.schema import Settings
from hive.workspace import projects

log = logging.getLogger(__name__)

AGENT = "forge"
_SECONDS_BETWEEN_RETRIES = 1800


class LabelWatcher:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._watch = settings, settings.watch
        self._settled: dict[tuple[str, int], datetime] = {}  # issues that need no look until they change
        self._tried: dict[str, float] = {}
        self._complaints: dict[object, str] = {}

    async def run(self) -> None:
        while True:
            await asyncio.to_thread(self.poll)
            await asyncio.sleep(self._watch.poll_seconds)

    def poll(self) -> None:
        for name in self._watch.repositories:
            with self._logging_failure(name):
                self._tend(projects.locate(Path(name).expanduser())[0])

    def _tend(self, repository: Path) -> None:
        forge = Forge(locate(repository)[0])  # a new one each time, as access can be taken away
        issues = {issue.number: issue for issue in forge.issues_labelled(self._watch.label)}
        for build, checkpoint in builds_linked_to(forge.address.url):
            if (link := checkpoint.forge) and link.label and not _is_busy(build):
                with self._logging_failure(build.id):
                    self._move_on(forge, build, is_wanted=link.issue in issues)
        for number, issue in sorted(issues.items()):
            if self._settled.get(place := (forge.address.url, number)) != issue.updated_at:
                with self._logging_failure(place):
                    self._take(forge, repository, issue)
                    # Times are in whole seconds, so an issue that has only just changed may change again unseen.
                    if time.time() - issue.updated_at.timestamp() > 2:
                        self._settled[place] = issue.updated_at

    def _take(self, forge: Forge, repository: Path, issue: Issue) -> None:
        """Its comment outlives the build's workspace, so one setting of the label is never built twice."""
        label, event = self._watch.label, forge.labelling(issue.number, self._watch.label)
        if not event or forge.own_comment(forge.comments(issue.number), topic := f"label-{event.id}"):
            return
        linked = builds_linked_to(forge.address.url)
        build = next((each.id for each, at in linked if at.forge and at.forge.label == str(event.id)), "")
        try:
            # With no tokens left it is still created, as that freezes the issue's text.
            build = (
                build
                or api.build(
                    issue=issue.number,
                    label=label,
                    in_=repository,
                    pr=True,
                    comment=True,
                    queue=True,
                    agent=AGENT,
                    budget_tokens=self._cap(spent=0),
                ).build
            )
            text = tr("HIVE has taken this up, as build {build}.", build=build)
        except NotStarted as refusal:
            text = tr("HIVE has not taken this up. {why}", why=refusal)
        log.info("%s#%s: %s", forge.address.name, issue.number, text)
        forge.comment(issue.number, topic, as_text(text))

    def _move_on(self, forge: Forge, build: Build, *, is_wanted: bool) -> None:
        checkpoint = build.checkpoint()
        if checkpoint.owes_news:
            if not checkpoint.stopped or self._is_due(build):
                with build.locked(), (runner := BuildRunner(build, self._settings)).noting_stops():
                    tell_forge(runner)
        elif is_wanted and checkpoint.state not in (State.DONE, State.FAILED):
            self._go_on(forge, build, checkpoint)

    def _go_on(self, forge: Forge, build: Build, checkpoint: Checkpoint) -> None:
        assert checkpoint.forge
        is_waiting = checkpoint.is_waiting and not checkpoint.answer and not checkpoint.stopped
        if is_waiting and not (answer := _reply(forge, build, checkpoint)):
            return
        cap = self._cap(checkpoint.usage.total_tokens)
        if is_waiting or cap > (checkpoint.options.budget_tokens or 0) or self._is_due(build):
            api.resume(
                build.id, answer=answer if is_waiting else None, queue=True, agent=AGENT, budget_tokens=cap
            )
        elif checkpoint.stopped:
            text = tr(
                "The work has paused, for its budget or an outage, and goes on when it can. "
                "`hive status {build}` on HIVE's machine says why.",
                build=build.id,
            )
            forge.comment(checkpoint.forge.issue, f"{build.id}.paused", text)

    def _cap(self, spent: int) -> int:
        """For a build that is to run. One under way counts with all that it may still spend."""
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        left = self._watch.daily_tokens
        for build, checkpoint in builds_linked_to(None):
            is_busy = _is_busy(build)
            if (
                checkpoint.forge
                and checkpoint.forge.label
                and (is_busy or build.checkpoint_path.stat().st_mtime >= midnight)
            ):
                bills = [
                    (each.time, usage_of(each).total_tokens)
                    for each in build.audit().events("model", "spend")
                ]
                left -= sum(tokens for at, tokens in bills if at >= midnight)
                unspent = (checkpoint.options.budget_tokens or 0) - sum(tokens for _, tokens in bills)
                left -= max(unspent, 0) if is_busy else 0
        return max(min(self._settings.budget.tokens, spent + max(left, 0)), 1)

    def _is_due(self, build: Build) -> bool:
        """Whether to try again what has stopped. Saying yes counts as the try."""
        if build.id in self._tried and time.monotonic() - self._tried[build.id] < _SECONDS_BETWEEN_RETRIES:
            return False
        self._tried[build.id] = time.monotonic()
        return True

    @contextmanager
    def _logging_failure(self, subject: object) -> Iterator[None]:
        """It is tried again at the next poll, and logged once for as long as it lasts."""
        try:
            yield
        except (HiveError, OSError) as error:
            if self._complaints.get(subject) != str(error):
                log.error("%s", error)
            self._complaints[subject] = str(error)
        else:
            self._complaints.pop(subject, None)


def _is_busy(build: Build) -> bool:
    return is_queued(build.id) or build.is_running()


def _reply(forge: Forge, build: Build, checkpoint: Checkpoint) -> str:
    """What people with write access have said since the build's questions."""
    assert checkpoint.forge
    comments = forge.comments(checkpoint.forge.issue)
    if not (asked := forge.own_comment(comments, f"{build.id}.{checkpoint.news}")):
        return ""
    later = (each for each in comments if each.id > asked.id and not is_marked(each.body))
    return "\n\n".join(visible(each.body or "") for each in later if forge.can_write(each.user)).strip()
