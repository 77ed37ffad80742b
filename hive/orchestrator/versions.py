"""Beginning a build's next version."""

import time
from collections.abc import Sequence
from pathlib import Path

from hive import limits
from hive.builds.advice import read_advice
from hive.builds.checkpoint import RULES, Checkpoint, Version
from hive.builds.states import State
from hive.builds.store import Build
from hive.errors import UsageError
from hive.i18n import english, tr
from hive.orchestrator.machine import Move
from hive.workspace import projects


def next_version(
    build: Build, checkpoint: Checkpoint, request: str = "", *, images: Sequence[str] = (), start: str = ""
) -> Move:
    """For the request, and whatever was waiting for this version to be DONE."""
    own = "\n\n".join(filter(None, [checkpoint.next_request, request]))
    version = Version(
        "\n\n".join(filter(None, [own, checkpoint.next_quote])),
        quoted=len(checkpoint.next_quote),
        images=list(images),
        start=start or tip_of(build, checkpoint),
    )
    return _begun(build, checkpoint.changed(next_request="", next_quote=""), version)


def merging_version(build: Build, checkpoint: Checkpoint, base: str, merge: str) -> Move:
    """All that the branch has gained is judged again, as a change to the moved base."""
    build.store.fetch(Path(checkpoint.project), merge)
    request = "Merge the moved base into the branch. All that was built must still work."
    return _begun(build, checkpoint, Version(request, start=base, merge=merge))


def _begun(build: Build, checkpoint: Checkpoint, version: Version) -> Move:
    project, start = Path(checkpoint.project), version.start
    build.store.fetch(project, start)
    weighed = read_advice(build, checkpoint.versions[-1].earlier_advice)
    hints = [checkpoint.hint, *(each.text for each in weighed if each.number <= checkpoint.advised)]
    checkpoint = checkpoint.changed(
        versions=[*checkpoint.versions, version],
        tasks={},
        replans=0,
        setback=None,
        look=None,
        looks=0,
        repair=None,
        hint=latest_hints(hints),
        current="",
    ).with_latest(
        asked=time.time(),
        follows=checkpoint.version,
        repository=projects.describe(build.store, project, start),
        log=projects.subjects(project, start),
        rules=RULES,
        earlier_advice=checkpoint.advised,
    )
    return Move(
        "change", english("version {number} is asked for", number=checkpoint.version), checkpoint=checkpoint
    )


def latest_hints(hints: Sequence[str]) -> str:
    """The oldest lines give way, so that a change costs no more for coming late. The newest hint stays whole."""
    *older, newest = hints
    lines = [line for hint in older for line in hint.splitlines() if line != newest]
    while lines and sum(map(len, lines)) > limits.ADVICE_CHARACTERS:
        del lines[0]
    return "\n".join([*lines, newest]).strip()


def require_done(build: Build, checkpoint: Checkpoint) -> None:
    if checkpoint.only_judges:
        raise UsageError(
            tr("Build {build} only judged a change. Make one with `hive build --in`.", build=build.id)
        )
    if checkpoint.state is not State.DONE:
        raise UsageError(
            tr(
                "Build {build} is {state}, not DONE. Finish it first with `hive resume {build}`.",
                build=build.id,
                state=checkpoint.state,
            )
        )


def tip_of(build: Build, checkpoint: Checkpoint) -> str:
    """The commit that the next version builds on, with whatever the user has changed since the last."""
    require_done(build, checkpoint)
    project, last = Path(checkpoint.project), checkpoint.versions[-1]
    if build.request.existing:
        return projects.continuation(project, last.branch, last.commit)
    if last.branch and not projects.contains(project, last.commit):
        raise UsageError(
            tr(
                "The last version is still on its branch. Run `git merge {branch}` in {path} first.",
                branch=last.branch,
                path=project,
            )
        )
    return projects.commit_edits(project)
