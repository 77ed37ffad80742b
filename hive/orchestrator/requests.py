"""What a user can ask of HIVE: a new build, a resume, a change to a finished one, or a return to an earlier version."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from hive import limits
from hive.builds.checkpoint import RULES, Checkpoint, Options, Version
from hive.builds.ledger import Ledger
from hive.builds.states import State
from hive.builds.store import Build, new_build_id
from hive.errors import UsageError
from hive.gates.examples.reading import read_checks
from hive.i18n import english, tr, translated
from hive.orchestrator.delivery.commits import hand_over
from hive.orchestrator.delivery.messages import TRAILER
from hive.orchestrator.machine import Move
from hive.orchestrator.runner import BuildRunner
from hive.recipes.saved import load_saved
from hive.recipes.stacks import choose_stack, load_stacks
from hive.recipes.variables import Passed, store_variables
from hive.settings.load import warn_once
from hive.settings.paths import workspaces_dir
from hive.settings.schema import Settings
from hive.settings.secrets import WITHHELD, redactor
from hive.storage.files import remove_tree, sync_folder, write_json
from hive.storage.journal import Journal
from hive.storage.records import Brief, BuildRequest, RepositoryInfo
from hive.text import printable
from hive.workspace import projects, revisions
from hive.workspace.trees import TreeStore

Adopt = Callable[[Options, Build], Options]  # adds the flags that came with the request
_DRAFT_SECONDS = 3600


def checked_words(text: str, settings: Settings) -> str:
    """The user's words as they will be stored: whole, but for keys and control characters."""
    if len(text) > limits.IDEA_CHARACTERS:
        raise UsageError(
            tr(
                "The text is longer than {limit:,} characters. Split the work into a build and changes.",
                limit=limits.IDEA_CHARACTERS,
            )
        )
    words = redactor(settings)(printable(text)).strip("\n").rstrip()
    if words.count(WITHHELD) > text.count(WITHHELD):
        warn_once(
            tr("The text holds one of your keys, which is left out. Give it to the project with --env.")
        )
    if not words.strip():
        raise UsageError(tr('The text is empty. Say what you want, as in `hive build "A CLI calculator"`.'))
    checks = read_checks([words])
    if len(checks.python) + sum(map(len, checks.sessions)) > limits.EXAMPLES:
        raise UsageError(
            tr(
                "The text has more than {limit} examples. Move the rest into a --check.",
                limit=limits.EXAMPLES,
            )
        )
    return words


def create_build(
    idea: str,
    options: Options,
    settings: Settings,
    *,
    existing: Path | None = None,
    brief: Brief | None = None,
    variables: Passed | None = None,
    change: tuple[str, str] | None = None,
) -> Build:
    """The workspace is put together under another name, so that it appears whole or not at all.

    A `change` is to be judged, not made: its base, and its head or "" for the working files.
    """
    existing, folder = projects.locate(existing) if existing else (None, "")
    start = projects.head_of(existing) if existing else ""
    _remove_abandoned_drafts()
    name = new_build_id()
    draft = Build(workspaces_dir() / f".{name}")
    try:
        draft.store.create()
        start, head = _given_change(draft.store, existing, *change) if existing and change else (start, "")
        if existing:
            draft.store.fetch(existing, start)
            # A mistake in it is refused before there is a build.
            load_saved(existing, folder, draft.store.tree_of(start) if head else None)
        store_variables(draft.folder, variables or {})
        stack = choose_stack(
            load_stacks(settings, warn_once), options.stack, draft.store.tree_of(start).subtree(folder), idea
        )
        request = BuildRequest(
            build=name,
            created=time.time(),
            idea=idea,
            existing=str(existing or ""),
            folder=folder,
            brief=brief,
        )
        write_json(draft.folder / "request.json", request, point="request")
        version = Version(
            start=start,
            asked=request.created,
            repository=projects.describe(draft.store, existing, start) if existing else RepositoryInfo(),
            log=projects.subjects(existing, start) if existing else [],
            head=head,
            rules=RULES,
        )
        checkpoint = Checkpoint(build=name, options=options, stack=stack.name, versions=[version])
        summary = ""
        if existing and not change and projects.has_edits(existing):
            summary = english("Your uncommitted edits are left alone, and are not part of this build.")
            warn_once(summary)
        Ledger(draft.checkpoint_path, Journal(draft.audit())).record(checkpoint, summary)
        draft.folder.rename(workspaces_dir() / name)
    except BaseException:
        remove_tree(draft.folder)
        raise
    sync_folder(workspaces_dir())
    return Build(workspaces_dir() / name)


def _given_change(store: TreeStore, repository: Path, base: str, head: str) -> tuple[str, str]:
    """The commit that it starts from, and its tree."""
    tip = revisions.commit_named(repository, head or "HEAD")
    start = revisions.fork_point(repository, revisions.commit_named(repository, base), tip)
    for commit in (start, tip):
        store.fetch(repository, commit)
    origin, tree = (
        store.tree_of(start),
        store.tree_of(tip) if head else revisions.working_tree(store, repository, tip),
    )
    if tree.sha == origin.sha:
        raise UsageError(
            tr(
                "{head} has no change since {base}. Name the change with --base and --head.",
                head=head or tr("The working tree"),
                base=base,
            )
        )
    if tree.submodules != origin.submodules or len(tree.changes_since(origin)) > limits.CHANGED_FILES:
        raise UsageError(
            tr(
                "A change to a submodule, or to more than {count:,} files, cannot be judged. Give a part of it.",
                count=limits.CHANGED_FILES,
            )
        )
    return start, tree.sha


def _remove_abandoned_drafts() -> None:
    """A `hive build` that is killed in its first moments leaves one, with no work in it."""
    for draft in workspaces_dir().glob(".2*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _DRAFT_SECONDS:
                remove_tree(draft)


def request_resume(
    runner: BuildRunner, adopt: Adopt, answer: str | None, hint: str | None, out: Path | None
) -> None:
    checkpoint, options = runner.checkpoint, runner.checkpoint.options
    if answer is not None and checkpoint.state is not State.CONFIRMING:
        raise UsageError(
            tr("This build is not waiting for an answer. Use --hint, or `hive change` once it is DONE.")
        )
    if checkpoint.state is State.DONE:
        return
    if out and out != Path(options.out):
        if checkpoint.project or runner.build.request.existing:
            raise UsageError(tr("This build already has its project. Leave out --out."))
        projects.require_free(out)
        options = structs.replace(options, out=str(out))
    said = {"answer": answer, "hint": hint}
    words = {name: checked_words(text, runner.settings) for name, text in said.items() if text is not None}
    runner.record(english("resumed"), checkpoint.changed(options=adopt(options, runner.build), **words))


def request_change(runner: BuildRunner, adopt: Adopt, request: str, checks: Sequence[str]) -> None:
    checkpoint, options = runner.checkpoint, runner.checkpoint.options
    options = adopt(
        structs.replace(options, checks=list(dict.fromkeys([*options.checks, *checks]))), runner.build
    )
    start = _tip(runner)
    repository = projects.describe(runner.build.store, Path(checkpoint.project), start)
    version = Version(
        request,
        asked=time.time(),
        start=start,
        follows=checkpoint.version,
        repository=repository,
        log=projects.subjects(Path(checkpoint.project), start),
        rules=RULES,
    )
    checkpoint = checkpoint.changed(
        versions=[*checkpoint.versions, version],
        options=options,
        tasks={},
        replans=0,
        setback=None,
        look=None,
        looks=0,
        repair=None,
        hint="",
        current="",
    )
    runner.fire(
        Move(
            "change",
            english("version {number} is asked for", number=checkpoint.version),
            checkpoint=checkpoint,
        )
    )


def roll_back(runner: BuildRunner, number: int | None) -> None:
    """A new version with an earlier one's files. No commit is removed, so a rollback can be rolled back."""
    checkpoint, store = runner.checkpoint, runner.build.store
    _require_done(runner)
    current = checkpoint.versions[-1].restores or checkpoint.version
    number = checkpoint.versions[current - 1].follows if number is None else number
    if not 1 <= number <= checkpoint.version:
        raise UsageError(tr("There is no such earlier version. `hive history` lists them."))
    start, target = _tip(runner), checkpoint.versions[number - 1]
    summary = english("Return to version {number}", number=number)
    tree = store.tree_of(target.commit)
    # After a crash between the delivery and its record, the project holds this rollback already.
    commit = start
    if store.tree_of(start).sha != tree.sha:
        # On record, so that a second try finds the branch of the first instead of adding another.
        key = f"v{checkpoint.version + 1}.rollback{number}.{start[:12]}"
        message, identity = (
            f"{translated(summary)}\n\n{TRAILER}\n",
            projects.identity(Path(checkpoint.project)),
        )
        commit = runner.journal.once(
            key, str, lambda: store.commit(tree, start, message, identity), lambda _: ""
        )
    restores = target.restores or number
    version = Version(
        asked=time.time(), start=start, follows=checkpoint.version, summary=summary, restores=restores
    )
    brief = runner.build.brief(restores)
    checkpoint = checkpoint.changed(versions=[*checkpoint.versions, version], brief=brief, tasks={})
    checkpoint = hand_over(runner.build, checkpoint, commit, brief.name)
    runner.build.save(brief)
    runner.record(summary, checkpoint)


def _require_done(runner: BuildRunner) -> None:
    if runner.checkpoint.only_judges:
        raise UsageError(
            tr("Build {build} only judged a change. Make one with `hive build --in`.", build=runner.build.id)
        )
    if (state := runner.checkpoint.state) is not State.DONE:
        raise UsageError(
            tr(
                "Build {build} is {state}, not DONE. Finish it first with `hive resume {build}`.",
                build=runner.build.id,
                state=state,
            )
        )


def _tip(runner: BuildRunner) -> str:
    """The commit that the next version builds on, with whatever the user has changed since the last."""
    _require_done(runner)
    project, last = Path(runner.checkpoint.project), runner.checkpoint.versions[-1]
    if runner.build.request.existing:
        start = projects.continuation(project, last.branch, last.commit)
    else:
        if last.branch and not projects.contains(project, last.commit):
            raise UsageError(
                tr(
                    "The last version is still on its branch. Run `git merge {branch}` in {path} first.",
                    branch=last.branch,
                    path=project,
                )
            )
        start = projects.commit_edits(project)
    runner.build.store.fetch(project, start)
    return start
