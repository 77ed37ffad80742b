"""The one way to start, resume, change, verify and follow a build, or to ask about code. Nothing here prints or exits.

The keywords are the command line's flags. A mistake raises `hive.errors.UsageError` and changes nothing.
A build that fails, waits or is stopped is a result like any other. docs/api.md has the exceptions.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from hive.builds.checkpoint import Options
from hive.builds.outcome import Outcome, outcome_of
from hive.builds.queue import enqueue, is_queued
from hive.builds.store import find_build
from hive.entry.background import resume_command
from hive.entry.questions import Question
from hive.errors import StopFlag, UsageError
from hive.i18n import tr
from hive.progress import Progress, listening
from hive.storage.audit import Event

if TYPE_CHECKING:
    from hive.entry.turn import Turn
    from hive.orchestrator.asking import Answer

__all__ = [
    "Event",
    "Outcome",
    "Progress",
    "Question",
    "StopFlag",
    "ask",
    "build",
    "change",
    "resume",
    "resume_command",
    "revise",
    "status",
    "tell",
    "verify",
]

Place = str | PathLike[str]


class Flags(TypedDict, total=False):
    """A flag that is left out, or None, stays as the build last had it."""

    yes: bool | None
    model: str | None
    base_url: str | None
    engine: str | None
    budget_tokens: int | None
    budget_usd: float | None
    thorough: bool | None
    no_sandbox: bool | None
    allow_broken_tests: bool | None
    quick: bool | None
    approve_plan: bool | None
    comment: bool | None
    allow_workflows: bool | None
    env: Sequence[str] | Mapping[str, str] | None
    detach: bool
    on_event: Callable[[Event | Progress], None] | None  # called from any of the build's threads
    on_question: Callable[[Question], str] | None  # without it, the build waits where it would ask
    stop: StopFlag | None  # set it from another thread, and the call raises `Interrupted`


def build(
    idea: str | None = None,
    *,
    file: Place | None = None,
    brief: Place | None = None,
    out: Place | None = None,
    in_: Place | None = None,
    check: str | Sequence[str] = (),
    image: Place | Sequence[Place] = (),
    stack: str | None = None,
    issue: str | int | None = None,
    label: str | None = None,
    pr: bool | None = None,
    queue: bool = False,
    agent: str = "default",
    **flags: Unpack[Flags],
) -> Outcome:
    """Build a new project, or change the repository `in_`. The keyword "in" works too."""
    from hive.entry import inputs

    given: dict[str, Any] = dict(flags)
    is_linked = bool(pr) or issue is not None
    repository, target = (inputs.resolved(place) for place in (given.pop("in", in_) or "." * is_linked, out))
    with _turn(given, image, pr) as turn:
        if target and repository:
            raise UsageError(tr("--in delivers a branch in that repository. Leave out --out."))
        if issue is None and (label or given.get("comment")):
            raise UsageError(tr("--label and --comment are about an issue. Name it with --issue."))
        words, ready = inputs.read_request(idea, file, brief, turn.settings, is_optional=issue is not None)
        if repository and not ready and issue is None:
            inputs.refuse_a_question(words, repository)
        options = Options(
            out=str(target or ""), stack=stack or "", checks=inputs.checked_commands(check, turn.settings)
        )
        source = None
        if repository and is_linked:
            from hive.forges.sources import for_build

            source = for_build(repository, issue, label, pr=bool(pr))
        created = turn.create(words, options, repository, ready, source=source)
        if not queue:
            return turn.carry_out(created, lambda runner: None)
        enqueue(created.id, project=str(repository or target or created.id), agent=agent)
        return outcome_of(created)


def resume(
    build: str | None = None,
    *,
    answer: str | None = None,
    hint: str | None = None,
    out: Place | None = None,
    pr: bool | None = None,
    queue: bool = False,
    agent: str = "default",
    **flags: Unpack[Flags],
) -> Outcome:
    """Go on after a crash, a stop, a question or a failure. By default with this folder's build, else the latest.

    A change that `verify` has refuted is judged again only with a `hint`. A running build is told the `hint`.
    """
    from hive.entry import inputs
    from hive.orchestrator import requests

    with _turn(flags, pr=pr) as turn:
        found = find_build(build)
        if hint is not None and answer is None and found.is_running():
            return tell(hint, found.id)
        return turn.carry_out(
            found,
            lambda runner: requests.request_resume(runner, turn.adopt, answer, hint, inputs.resolved(out)),
            rejudges=hint is not None or answer is not None,
            queue=agent if queue else "",
        )


def change(
    request: str | None = None,
    *,
    build: str | None = None,
    file: Place | None = None,
    check: str | Sequence[str] = (),
    image: Place | Sequence[Place] = (),
    **flags: Unpack[Flags],
) -> Outcome:
    """Make the next version of a finished project."""
    from hive.entry import inputs
    from hive.orchestrator import requests

    with _turn(_for_a_new_version(flags), image) as turn:
        words, _ = inputs.read_request(request, file, None, turn.settings)
        commands = inputs.checked_commands(check, turn.settings)
        return turn.carry_out(
            find_build(build, with_versions=True),
            lambda runner: requests.request_change(runner, turn.adopt, words, commands, turn.images),
        )


def revise(build: str | None = None, **flags: Unpack[Flags]) -> Outcome:
    """Answer the new review comments and red checks of a build's pull request, and merge its base if that has moved."""
    from hive.forges.feedback import request_revision

    with _turn(_for_a_new_version(flags)) as turn:
        return turn.carry_out(
            find_build(build, with_versions=True), lambda runner: request_revision(runner, turn.adopt)
        )


def verify(
    request: str | None = None,
    *,
    file: Place | None = None,
    brief: Place | None = None,
    in_: Place | None = None,
    base: str | None = None,
    head: str | None = None,
    pr: str | int | None = None,
    check: str | Sequence[str] = (),
    image: Place | Sequence[Place] = (),
    stack: str | None = None,
    **flags: Unpack[Flags],
) -> Outcome:
    """Judge the change from `base` to `head` against the request. DONE means that it holds. No ref is changed.

    Without a `head` it is the working files. `base` is HEAD unless it is given, and may be a range such as "a..b".
    A pull request, `pr`, gives both, and the request if there is none.
    """
    from hive.entry import inputs

    given: dict[str, Any] = dict(flags)
    repository = inputs.resolved(given.pop("in", in_) or ".")
    with _turn(given, image) as turn:
        if (base or head) if pr is not None else given.get("comment"):
            raise UsageError(tr("--comment needs --pr, which stands for --base and --head."))
        words, ready = inputs.read_request(request, file, brief, turn.settings, is_optional=pr is not None)
        options = Options(stack=stack or "", checks=inputs.checked_commands(check, turn.settings))
        source, commits = None, inputs.change_between(base, head)
        if repository and pr is not None:
            from hive.forges.sources import for_verify

            source, commits = for_verify(repository, pr, has_request=bool(words))
        created = turn.create(words, options, repository, ready, commits, source)
        return turn.carry_out(created, lambda runner: None)


def ask(
    question: str | None = None,
    *,
    file: Place | None = None,
    in_: Place | None = None,
    **flags: Unpack[Flags],
) -> "Answer":
    """Answer a question about a repository, with citations that code has checked. Nothing is run or changed."""
    from hive.entry import inputs

    given: dict[str, Any] = dict(flags)
    folder = inputs.resolved(given.pop("in", in_) or ".")
    assert folder
    with _turn(given) as turn:
        return turn.answer(inputs.read_request(question, file, None, turn.settings)[0], folder)


def tell(text: str, build: str | None = None) -> Outcome:
    """Advice for a build that is not DONE. It is in each role's next request, and what it newly asks for is proved."""
    from hive.orchestrator.requests import give_advice
    from hive.settings.load import load_settings

    give_advice(found := find_build(build), text, load_settings())
    return status(found.id)


def status(build: str | None = None, *, wait: bool = False, timeout: float = 150) -> Outcome:
    """Where a build stands. With `wait`, once it has ended or needs the user, or after `timeout` seconds."""
    found, deadline = find_build(build), time.monotonic() + timeout
    while wait and (is_queued(found.id) or found.is_running()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return outcome_of(found, running=is_queued(found.id) or None)


def _for_a_new_version(flags: Mapping[str, Any]) -> dict[str, Any]:
    """What the user waived or allowed for the last one does not carry over."""
    return {**flags, **{name: bool(flags.get(name)) for name in ("yes", "approve_plan", "allow_workflows")}}


@contextmanager
def _turn(
    flags: Mapping[str, Any], image: Place | Sequence[Place] = (), pr: bool | None = None
) -> Iterator["Turn"]:
    from hive.entry.turn import Turn  # `status` does without the orchestrator's imports

    if unknown := sorted(flags.keys() - Flags.__annotations__.keys()):
        raise UsageError(tr("There is no flag {name!r} for this call.", name=unknown[0]))
    with listening(flags.get("on_event") or (lambda event: None)):
        yield Turn(image=image, pr=pr, **flags)
