"""`hive ask`: an answer from a repository's files, whose citations code has checked. Nothing is run or changed."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import Struct, field

from hive.builds.budget import BuildBudget
from hive.builds.checkpoint import Options
from hive.errors import HiveError
from hive.i18n import tr
from hive.models.types import Usage
from hive.orchestrator.providers import ModelPool
from hive.recipes import cache
from hive.recipes.stacks import load_stacks
from hive.repo.citations import Citation, checked_citations
from hive.repo.excerpts import key_files
from hive.roles.context import RoleContext, Words
from hive.roles.models import RoleModels
from hive.roles.profiles import load_roles
from hive.roles.replies.objects import InvalidReply, without_reasoning
from hive.roles.runner import RoleCall, RoleReply, RoleRunner
from hive.roles.services import Services
from hive.roles.small.policy import policy_for
from hive.roles.working_copy import Workplace
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.settings.secrets import redactor
from hive.storage.audit import Audit, Event
from hive.storage.files import remove_tree
from hive.storage.journal import Journal
from hive.text import printable
from hive.workspace import projects, revisions
from hive.workspace.sandbox import UNCONFINED
from hive.workspace.trees import Tree, TreeStore


class Answer(Struct):
    answer: str
    citations: list[Citation]
    unfound: list[str]  # what the answer cited, and the repository does not have
    project: str = ""
    usage: Usage = field(default_factory=Usage)


class _Uncited(InvalidReply):
    def __init__(self, message: str, answer: Answer) -> None:
        super().__init__(message)
        self.answer = answer


def answer(
    question: str,
    folder: Path,
    settings: Settings,
    options: Options,
    on_event: Callable[[Event], None] | None,
) -> Answer:
    """About the working files, uncommitted edits included, since those are the lines that the user will open."""
    repository, focus = projects.locate(folder)
    start, roles = projects.head_of(repository), load_roles(settings)
    # The folder outlives a crash, and with it the replies.
    with cache.kept_checkout(f"ask-{cache.digest(str(folder), question)}", "") as home:
        (store := TreeStore(home / "work/repo.git")).create()
        tree = revisions.working_tree(store, repository, start)
        journal = Journal(Audit(home / "work/audit"), redact=redactor(settings), on_event=on_event)
        caps = options.budget_tokens or settings.budget.tokens, options.budget_usd or settings.budget.usd
        pool = ModelPool(settings, roles, options, budget := BuildBudget(journal, *caps), warn_once)
        policies = {"guide": policy_for(is_small=pool.model_of("guide").capabilities().small)}
        stack = load_stacks(settings, warn_once)["python"]  # any will do, as nothing is run
        context = RoleContext(settings, roles, policies, stack, stack.recipe, Words(question), focus=focus)
        context = replace(context, origin=tree.sha, repository=str(repository), start=start)
        services = Services(journal, RoleModels(journal, pool.model_of), store, UNCONFINED, home / "work")
        found = _asked(
            RoleRunner(context, services),
            tree,
            f"ask.{cache.digest(tree.sha, pool.model_of('guide').name)[:12]}",
        )
        remove_tree(home / "work")
    if not found.answer:
        raise HiveError(tr("The model gave no answer. Try again, or with another --model."))
    found.project, found.usage = str(repository), budget.spent
    return found


def _asked(runner: RoleRunner, tree: Tree, key: str) -> Answer:
    context, hidden = runner.context, runner.opening.secrets.hides

    def prompt(room: int, has_tools: bool) -> str:
        files = key_files(tree, context.words.text, room // (5 if has_tools else 2), hidden=hidden)
        numbered = [replace(file, text=_numbered(file.text)) for file in files]
        return context.prompt("guide", "guide/question.md", files=numbered, has_tools=has_tools)

    def read(reply: RoleReply) -> Answer:
        found = Answer(*checked_citations(printable(without_reasoning(reply.text)).strip(), tree, hidden))
        if found.unfound:
            raise _Uncited(f"There are no such lines: {', '.join(found.unfound[:10])}.", found)
        if not found.citations:
            raise _Uncited("It cites no line.", found)
        return found

    place, paths = (
        Workplace(tree, may_write=lambda path: "Your role changes no file."),
        runner.opening.likely_files(tree),
    )
    try:
        return runner.run(
            RoleCall("guide", key, "answer", prompt, place, None, paths, 1, "guide/again.md"), read
        )
    except _Uncited as mistake:
        return mistake.answer


def _numbered(excerpt: str) -> str:
    """A model cannot count lines. An excerpt's labels say where each of its parts begins."""
    lines, number = [], 1
    for line in excerpt.split("\n"):
        if label := re.fullmatch(r"\[(?:lines (\d+)-\d+ of \d+|\d+ of the \d+ definitions.*)\]", line):
            number = int(label[1] or 0)
        lines.append(f"{number}: {line}" if number and not label else line)
        number += bool(number and not label)
    return "\n".join(lines)
