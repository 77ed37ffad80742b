"""What a new build takes from a forge. The text is read once, and stored with the build."""

import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from hive.builds.checkpoint import Checkpoint, ForgeLink
from hive.builds.states import State
from hive.builds.store import Build, builds_linked_to
from hive.errors import UsageError
from hive.forges.address import locate, require_address
from hive.forges.clone import Clone
from hive.forges.forge import Forge, is_marked
from hive.forges.quoting import quotation, said
from hive.forges.records import Issue
from hive.forges.rest import ForgeError
from hive.i18n import tr
from hive.orchestrator.requests import ForgeSource
from hive.settings.load import warn_once
from hive.workspace import projects
from hive.workspace.git import GitError, git

_CLOSES = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})\b")
_MOST_ISSUES = 3
_ONE_ACTION = timedelta(seconds=2)  # setting a label updates the issue too


class NotStarted(UsageError):
    """The issue itself stands in the way. The message is fit to post there."""


def for_build(repository: Path, issue: str | int | None, label: str | None, *, pr: bool) -> ForgeSource:
    """Work that a label starts is based on the forge's default branch, and any other on HEAD."""
    repository = projects.locate(repository)[0]
    address, number = locate(repository, issue)
    forge, clone = Forge(address), Clone(repository, address)
    link, quote, start = ForgeLink(address.url, number), "", ""
    if issue is not None:
        found = _found(forge, number)
        if found.pull_request:
            raise UsageError(
                tr(
                    "#{number} is a pull request. Judge it with `hive verify --pr {number}`.",
                    number=str(number),
                )
            )
        if label:
            link = replace(link, label=_labelled_by_a_writer(forge, found, label))
            start = clone.fetch(f"refs/heads/{forge.default_branch}")
        elif found.state != "open":
            warn_once(tr("Issue #{number} is closed.", number=str(number)))
        if pr:
            _refuse_a_second(forge, number)
        quote = quotation(f"The request is issue #{number}.", address.url, _issue_parts(forge, found))
    if pr:
        link = replace(
            link, base=_base_for(forge, clone, start or projects.head_of(repository), is_local=not start)
        )
    return ForgeSource(link, quote, start)


def for_verify(
    repository: Path, reference: str | int, *, has_request: bool
) -> tuple[ForgeSource, tuple[str, str]]:
    """With the commits of the base and the head. The request is the user's, else the issues that it closes."""
    repository = projects.locate(repository)[0]
    address, number = locate(repository, reference, "pull")
    forge, clone = Forge(address), Clone(repository, address)
    if not _found(forge, number).pull_request:
        raise UsageError(
            tr("#{number} is an issue, not a pull request. Check the number.", number=str(number))
        )
    pull, parts = forge.pull(number), []
    base, head = clone.fetch(f"refs/heads/{pull.base.ref}"), clone.fetch(f"refs/pull/{number}/head")
    if not (base and head) or pull.state != "open":
        raise UsageError(tr("{url} is not open. Name its commits with --base and --head.", url=pull.html_url))
    for closed in [*dict.fromkeys(_CLOSES.findall(pull.body or ""))][: 0 if has_request else _MOST_ISSUES]:
        with suppress(UsageError):
            parts += _issue_parts(forge, _found(forge, int(closed)))
    parts = parts or [("Its author says:", f"{pull.title}\n\n{pull.body or ''}")]
    quote = (
        ""
        if has_request
        else quotation(f"The request is that of pull request #{number}.", address.url, parts)
    )
    return ForgeSource(ForgeLink(address.url, pull=number, pull_url=pull.html_url, head=head), quote), (
        base,
        head,
    )


def link_for_pull(build: Build, checkpoint: Checkpoint) -> ForgeLink:
    """For a build that began without --pr."""
    if checkpoint.only_judges or not build.request.existing:
        raise UsageError(tr("--pr is for a change to a repository, made with --in or --issue."))
    repository = Path(build.request.existing)
    address = require_address(checkpoint.forge.url) if checkpoint.forge else locate(repository)[0]
    base = _base_for(Forge(address), Clone(repository, address), checkpoint.versions[0].start)
    return replace(checkpoint.forge or ForgeLink(address.url), base=base)


def _base_for(forge: Forge, clone: Clone, start: str, *, is_local: bool = True) -> str:
    """The branch that a pull request goes to. It must hold the start, or commits of the user's would be published."""
    names = [forge.default_branch]
    with suppress(GitError):  # HEAD is detached
        names.insert(0, git(clone.folder, "symbolic-ref", "--short", "HEAD", as_user=True))
    clone.push(start, "hive/only-a-try", only_tries=True)
    for name in dict.fromkeys(names if is_local else names[-1:]):
        if (tip := clone.fetch(f"refs/heads/{name}")) and projects.contains(clone.folder, start, tip):
            return name
    raise UsageError(
        tr(
            "The work starts from commits that are not on {url}, and a pull request would publish them. "
            "Push {branch} first, or leave out --pr.",
            url=forge.address.url,
            branch=names[0],
        )
    )


def _found(forge: Forge, number: int) -> Issue:
    try:
        return forge.issue(number)
    except ForgeError as error:
        raise (UsageError(str(error)) if error.status == 404 else error) from None


def _issue_parts(forge: Forge, issue: Issue) -> list[tuple[str, str]]:
    comments = [each for each in forge.comments(issue.number) if each.body and not is_marked(each.body)]
    heard = [each for each in comments if forge.can_write(each.user)]
    if others := len(comments) - len(heard):
        warn_once(tr("Comments by people without write access are left out: {count}.", count=others))
    return [(f"Issue #{issue.number} says:", f"{issue.title}\n\n{issue.body or ''}"), *map(said, heard)]


def _labelled_by_a_writer(forge: Forge, issue: Issue, label: str) -> str:
    """The event's id. No forge's REST API tells an edit from a comment, so a stranger's issue may have neither."""
    event = forge.labelling(issue.number, label)
    is_set = issue.state == "open" and issue.has_label(label)
    if not (event and is_set and forge.can_write(event.actor or event.user)):
        raise NotStarted(
            tr(
                "The label {label} counts only on an open issue, and from someone with write access.",
                label=label,
            )
        )
    if issue.updated_at > event.created_at + _ONE_ACTION and not forge.can_write(issue.user):
        raise NotStarted(
            tr(
                "The issue has changed since it got the label {label}. Read it, then set the label again.",
                label=label,
            )
        )
    return str(event.id)


def _refuse_a_second(forge: Forge, number: int) -> None:
    if pull := forge.own_open_pull(f"issue-{number}"):
        raise NotStarted(
            tr("{url} is already open for this issue. Use `hive revise`, or close it.", url=pull.html_url)
        )
    for build, checkpoint in builds_linked_to(forge.address.url):
        is_unfinished = (
            checkpoint.owes_news if checkpoint.state is State.DONE else checkpoint.state is not State.FAILED
        )
        if checkpoint.forge and checkpoint.forge.issue == number and checkpoint.options.pr and is_unfinished:
            raise NotStarted(
                tr("Build {build} has begun this issue. Go on with `hive resume {build}`.", build=build.id)
            )
