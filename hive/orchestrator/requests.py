"""What a user can ask of HIVE: a new build, a resume, a change to a finished one, or a return to an earlier version."""

import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from hive import limits
from hive.builds.advice import add_advice
from hive.builds.checkpoint import RULES, Checkpoint, ForgeLink, Options, Version
from hive.builds.ledger import Ledger
from hive.builds.states import State
from hive.builds.store import Build, new_build_id
from hive.errors import UsageError
from hive.gates.examples.reading import read_checks
from hive.i18n import english, tr, translated
from hive.orchestrator.delivery.commits import hand_over
from hive.orchestrator.delivery.messages import TRAILER
from hive.orchestrator.runner import BuildRunner
from hive.orchestrator.states.briefing import is_confirmation
from hive.orchestrator.versions import latest_hints, next_version, require_done, tip_of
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
from hive.text import one_line, printable
from hive.workspace import projects, revisions
from hive.workspace.trees import TreeStore

Adopt = Callable[[Options, Build], Options]  # adds the flags that came with the request
_DRAFT_SECONDS = 3600


@dataclass(frozen=True)
class ForgeSource:
    """What a new build takes from a forge."""

    link: ForgeLink
    quote: str = ""  # it follows the user's own words
    start: str = ""  # the commit to start from, if not HEAD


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
    images: Sequence[bytes] = (),
    source: ForgeSource | None = None,
) -> Build:
    """The workspace is put together under another name, so that it appears whole or not at all.

    A `change` is to be judged, not made: its base, and its head or "" for the working files.
    """
    existing, folder = projects.locate(existing) if existing else (None, "")
    start = (source and source.start) or (projects.head_of(existing) if existing else "")
    quote = source.quote if source else ""
    idea = "\n\n".join(filter(None, [idea, quote]))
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
            quoted=len(quote),
            images=list(map(draft.store.store, images)),
        )
        link = source.link if source else None
        checkpoint = Checkpoint(build=name, options=options, stack=stack.name, versions=[version], forge=link)
        summary = ""
        if existing and not change and not (source and source.start) and projects.has_edits(existing):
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
    if answer is not None and not checkpoint.is_waiting:
        raise UsageError(
            tr("This build is not waiting for an answer. Use --hint, or `hive change` once it is DONE.")
        )
    if checkpoint.state is State.DONE and not runner.has_work:
        return
    if out and out != Path(options.out):
        if checkpoint.project or runner.build.request.existing:
            raise UsageError(tr("This build already has its project. Leave out --out."))
        projects.require_free(out)
        options = structs.replace(options, out=str(out))
    said = {"answer": answer, "hint": hint}
    words = {name: checked_words(text, runner.settings) for name, text in said.items() if text is not None}
    options = adopt(options, runner.build)
    if "hint" in words:
        words["hint"] = latest_hints([checkpoint.hint, words["hint"]])
    if "answer" in words and checkpoint.open_proposal and not is_confirmation(words["answer"]):
        add_advice(runner.build, words.pop("answer"))
    runner.record(english("resumed"), checkpoint.changed(options=options, **words))


def give_advice(build: Build, text: str, settings: Settings) -> None:
    """It needs no lock."""
    if len(text) > limits.ADVICE_CHARACTERS:
        raise UsageError(
            tr(
                "The advice is longer than {limit:,} characters. Shorten it, or make it a `hive change`.",
                limit=limits.ADVICE_CHARACTERS,
            )
        )
    if not text.strip():
        raise UsageError(tr('The advice is empty. Say it in words, as in `hive tell "keep the old flag"`.'))
    if build.checkpoint().state is State.DONE:
        raise UsageError(
            tr(
                "Build {build} is DONE, so no role would hear that. Ask for it with:\n  {command}",
                build=build.id,
                command=shlex.join(["hive", "change", one_line(text, 200), "--build", build.id]),
            )
        )
    add_advice(build, checked_words(text, settings))


def request_change(
    runner: BuildRunner, adopt: Adopt, request: str, checks: Sequence[str], images: Sequence[bytes] = ()
) -> None:
    build, checkpoint, options = runner.build, runner.checkpoint, runner.checkpoint.options
    options = adopt(structs.replace(options, checks=list(dict.fromkeys([*options.checks, *checks]))), build)
    entries = list(map(build.store.store, images))
    runner.fire(next_version(build, checkpoint.changed(options=options), request, images=entries))


def roll_back(runner: BuildRunner, number: int | None) -> None:
    """A new version with an earlier one's files. No commit is removed, so a rollback can be rolled back."""
    checkpoint, store = runner.checkpoint, runner.build.store
    require_done(runner.build, checkpoint)
    current = checkpoint.versions[-1].restores or checkpoint.version
    number = checkpoint.versions[current - 1].follows if number is None else number
    if not 1 <= number <= checkpoint.version:
        raise UsageError(tr("There is no such earlier version. `hive history` lists them."))
    start, target = tip_of(runner.build, checkpoint), checkpoint.versions[number - 1]
    store.fetch(Path(checkpoint.project), start)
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
        asked=time.time(),
        start=start,
        follows=checkpoint.version,
        summary=summary,
        restores=restores,
        earlier_advice=checkpoint.advised,
    )
    brief = runner.build.brief(restores)
    checkpoint = checkpoint.changed(versions=[*checkpoint.versions, version], brief=brief, tasks={})
    checkpoint = hand_over(runner.build, checkpoint, commit, brief.name)
    runner.build.save(brief)
    runner.record(summary, checkpoint)
