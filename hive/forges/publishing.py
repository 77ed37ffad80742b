"""Telling the forge how a build ended. Each step first looks whether it was taken, so any of them can be repeated."""

import re
from itertools import count
from pathlib import Path

from hive.builds.checkpoint import ForgeLink
from hive.builds.outcome import verdict_on
from hive.builds.states import State
from hive.errors import Stopped, Waiting
from hive.forges.address import require_address
from hive.forges.clone import Clone
from hive.forges.forge import Forge, marked
from hive.forges.records import Pull, Status
from hive.gates.static.loosening import is_ci
from hive.i18n import english, tr
from hive.orchestrator.runner import BuildRunner
from hive.report.markdown import as_text, unlinked
from hive.report.privacy import secret_hider
from hive.report.summary import verdict_meaning, verdict_name
from hive.report.writing import report_markdown
from hive.text import one_line
from hive.workspace.git import git
from hive.workspace.projects import contains

_RUN_BY_THE_FORGE = re.compile(r"(?i)\.(github|gitea|forgejo)/(workflows|actions)/")


class WorkflowsNeedConsent(Waiting):
    def __init__(self, paths: list[str], build: str) -> None:
        self.warning = tr(
            "The work changes CI, which runs with the repository's secrets: {files}.", files=", ".join(paths)
        )
        remedy = tr(
            "Read the branch, then push it with `hive resume {build} --allow-workflows`.", build=build
        )
        super().__init__(f"{self.warning} {remedy}")


def tell_forge(runner: BuildRunner) -> None:
    build, checkpoint, link = runner.build, runner.checkpoint, runner.checkpoint.forge
    if not (link and checkpoint.owes_news):
        return
    forge, text = Forge(require_address(link.url)), report_markdown(build).decode()
    if checkpoint.only_judges:
        forge.comment(link.pull, "verify", f"{text}\n{tr('Commit: {commit}', commit=link.head)}\n")
        _set_status(forge, link, verdict_on(build, checkpoint))
    elif checkpoint.state is State.DONE and checkpoint.options.pr:
        _publish_work(runner, forge, text)
    else:
        forge.comment(link.pull or link.issue, f"{build.id}.{checkpoint.news}", text)
    runner.record("", runner.checkpoint.changed(stopped="").with_forge(published=checkpoint.news))


def _set_status(forge: Forge, link: ForgeLink, verdict: str | None) -> None:
    state = "success" if verdict == "verified" else "failure" if verdict else "error"
    text = tr("The change could not be judged. {reason}", reason="")
    if verdict:
        text = verdict_name(verdict) + ("" if verdict == "verified" else f": {verdict_meaning(verdict, ())}")
    fields = {"state": state, "context": "hive/verify", "description": one_line(text, 140)}
    forge.rest.send("POST", f"statuses/{link.head}", Status, **fields)


def _publish_work(runner: BuildRunner, forge: Forge, text: str) -> None:
    checkpoint, commit = runner.checkpoint, runner.checkpoint.versions[-1].commit
    clone, link = Clone(Path(checkpoint.project), forge.address), checkpoint.forge
    assert link
    pull = forge.pull(link.pull) if link.pull else None
    if pull and pull.state != "open" and pull.head.sha != commit:  # a change that follows a merge
        checkpoint, pull = checkpoint.with_forge(issue=0, branch="", pull=0, pull_url=""), None
    link = checkpoint.forge
    assert link
    topic = f"issue-{link.issue}" if link.issue else runner.build.id
    if not link.branch:
        if link.issue and (other := forge.own_open_pull(topic)):
            raise Stopped(
                tr(
                    "{url} is already open for this issue. Use `hive revise`, or close it.",
                    url=other.html_url,
                )
            )
        checkpoint = checkpoint.with_forge(
            branch=_free_name(forge, clone, checkpoint.versions[-1].branch, link.base)
        )
        runner.record("", checkpoint)
    link = checkpoint.forge
    assert link
    if (pushed := clone.fetch(f"refs/heads/{link.branch}")) != commit and (not pull or pull.state == "open"):
        _push(runner, forge, clone, link, pushed)
    if pull:
        forge.comment(pull.number, f"{runner.build.id}.{checkpoint.news}", text)
        return
    body = marked(topic, (f"Closes #{link.issue}.\n\n" if link.issue else "") + text)
    pull = forge.pull_from(link.branch, link.base) or forge.rest.send(
        "POST", "pulls", Pull, title=_title(runner, clone), body=body, head=link.branch, base=link.base
    )
    checkpoint = checkpoint.with_forge(pull=pull.number, pull_url=pull.html_url, published=checkpoint.news)
    runner.record(english("opened {url}", url=pull.html_url), checkpoint)


def _free_name(forge: Forge, clone: Clone, wanted: str, base: str) -> str:
    """A branch that is there already is someone else's, whatever its name."""
    wanted = wanted.replace("/", "-") if clone.tip("refs/heads/hive") else wanted
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(
        name for name in names if not (clone.tip(f"refs/heads/{name}") or forge.pull_from(name, base))
    )


def _push(runner: BuildRunner, forge: Forge, clone: Clone, link: ForgeLink, pushed: str) -> None:
    checkpoint, commit = runner.checkpoint, runner.checkpoint.versions[-1].commit
    if pushed and contains(clone.folder, commit, pushed):
        return  # and someone has built on it since
    if not (base := clone.fetch(f"refs/heads/{link.base}")):
        raise Stopped(tr("{url} no longer has the branch {name}. Restore it.", url=link.url, name=link.base))
    new = clone.changed_since(base, commit) & clone.changed_since(pushed or base, commit)
    workflows = sorted(path for path in new if is_ci(path) or _RUN_BY_THE_FORGE.match(path))
    if workflows and not checkpoint.options.allow_workflows:
        refusal = WorkflowsNeedConsent(workflows, runner.build.id)
        if checkpoint.options.comment:
            forge.comment(
                link.pull or link.issue,
                f"{runner.build.id}.{commit}.ci",
                as_text(one_line(str(refusal), 2000)),
            )
        raise refusal
    clone.push(commit, link.branch)


def _title(runner: BuildRunner, clone: Clone) -> str:
    """The subject of a single commit, which is in the style of the project's log."""
    checkpoint = runner.checkpoint
    assert checkpoint.brief
    version, title = checkpoint.versions[-1], checkpoint.brief.summary or checkpoint.brief.name
    if checkpoint.version == len(checkpoint.accepted) == 1:
        title = git(
            clone.folder, "log", "-1", "--no-show-signature", "--format=%s", version.commit, as_user=True
        )
    return unlinked(one_line(secret_hider(runner.build)(title).rstrip("."), 120))
