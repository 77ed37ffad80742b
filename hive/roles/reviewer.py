"""The Reviewer gives opinions. Code turns them into verdicts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from hive.roles import schemas
from hive.roles.policy import ReplyFormat
from hive.roles.replies.objects import InvalidReply
from hive.roles.runner import RoleCall
from hive.roles.task_context import TaskContext
from hive.storage.records import AttemptResult, Failure, Issue, Opinion, Ruling
from hive.text import clip, one_line
from hive.workspace.trees import Tree

_BOOKKEEPING = re.compile(r"^diff --git .*\n(?:new file mode 100644\n)?index .*\n(?=--- )", re.MULTILINE)


@dataclass(frozen=True)
class Submitted:
    """What the Reviewer is shown."""

    before: Tree
    tree: Tree
    result: AttemptResult
    objections: Sequence[Issue]
    reviewed: Tree | None  # what an earlier review saw


def review(attempt: TaskContext, submitted: Submitted) -> Opinion | None:
    context, result, tree, before = attempt.context, submitted.result, submitted.tree, submitted.before
    policy, changed = context.policies["reviewer"], tree.changes_since(before)
    unshown = list(filter(attempt.is_kept_from_diffs, changed))
    guarded = [
        path for path in changed if path in {each.path for each in result.protected} and path not in unshown
    ]
    hidden = [*unshown, *guarded, *([] if policy.reads_tests or not result.suite else [result.suite.path])]

    def diff(since: Tree, paths: Sequence[str], room: int) -> str:
        return clip(_BOOKKEEPING.sub("", tree.diff_since(since, paths)), room) if paths else ""

    def prompt(room: int, has_tools: bool) -> str:
        shown = [path for path in changed if path not in hidden]
        since = (
            [path for path in tree.changes_since(submitted.reviewed) if path not in unshown]
            if submitted.reviewed
            else []
        )
        return context.prompt(
            "reviewer",
            "reviewer/review.md",
            task=attempt.task,
            diff=diff(before, shown, room),
            unshown=unshown,
            protected=result.protected,
            protected_diff=diff(before, guarded, room // 2),
            since=diff(submitted.reviewed or before, since, room // 3),
            passed=result.suite.names if result.suite else [],
            objections=submitted.objections,
            result=result,
            has_tools=has_tools,
        )

    def convert(reply: dict[str, Any]) -> Opinion:
        opinion = msgspec.convert(reply, Opinion)
        for ruling in reply.get("protected", []):
            named = [
                each.label
                for each in result.protected
                if ruling["name"].removesuffix(f" ({each.what})") in (each.label, each.name or each.path)
            ]
            if len(named) == 1 and ruling["called_for"] and ruling["reason"]:
                opinion.allowed[named[0]] = one_line(ruling["reason"], 300)
        return opinion

    place = attempt.workplace(tree, None, head=before)
    call = RoleCall(
        "reviewer",
        f"{attempt.key}.reviewer",
        "review",
        prompt,
        place,
        attempt.task,
        list(changed),
        policy.review_reasks,
    )
    guide = schemas.asking_for(
        schemas.OPINION, ["verdict", "issues", *(["protected"] if result.protected else ())]
    )
    try:
        return attempt.ask(call, policy.opinion_format(ReplyFormat(schemas.OPINION, guide)), convert)
    except InvalidReply:
        return None


def rule_on_tests(
    attempt: TaskContext, tree: Tree, tests: str, failure: Failure, examples_pass: bool, plea: str = ""
) -> list[Ruling]:
    """A ruling for each disputed test. A test stands unless the Reviewer says plainly that it is wrong."""
    context, task, disputed = attempt.context, attempt.task, failure.disputable

    def prompt(room: int, has_tools: bool) -> str:
        return context.prompt(
            "reviewer",
            "reviewer/dispute.md",
            task=task,
            tests=clip(tests, room * 2 // 3),
            failure=clip(failure.detail, room // 3),
            disputed=disputed,
            examples_pass=examples_pass,
            plea=plea,
        )

    def convert(reply: dict[str, Any]) -> dict[str, Ruling]:
        # An ordinary review that faults the test file asks for a rewrite of it.
        faults = [
            issue.get("message", "") for issue in reply.get("issues", []) if issue.get("file") == task.tests
        ]
        rulings = {test: Ruling(test, "rewrite", faults[0]) for test in disputed if faults}
        for ruling in msgspec.convert(reply.get("rulings", []), list[Ruling]):
            test = ruling.test.rpartition("::")[2]
            rulings[test] = Ruling(test, ruling.ruling, ruling.reason, ruling.requirement)
        return rulings

    reasks = context.policies["reviewer"].review_reasks
    call = RoleCall(
        "reviewer",
        f"{attempt.key}.dispute",
        "dispute",
        prompt,
        attempt.workplace(tree, None, head=attempt.installable),
        task,
        reasks=reasks,
    )
    form = ReplyFormat(schemas.DISPUTE, schemas.record({"rulings": schemas.listing(schemas.RULING)}))
    try:
        given = attempt.ask(call, form, convert)
    except InvalidReply:
        given = {}
    return [given.get(test, Ruling(test, "stands")) for test in disputed]
