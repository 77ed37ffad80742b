"""The Reviewer gives opinions. Code turns them into verdicts."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from hive.roles import schemas
from hive.roles.policy import ReplyFormat
from hive.roles.replies.objects import InvalidReply
from hive.roles.runner import RoleCall
from hive.roles.task_context import TaskContext
from hive.storage.records import Failure, Issue, Opinion, Ruling
from hive.text import clip

_BOOKKEEPING = re.compile(r"^diff --git .*\n(?:new file mode 100644\n)?index .*\n(?=--- )", re.MULTILINE)


def review(
    attempt: TaskContext, diff: str, passed: Sequence[str], objections: Sequence[Issue]
) -> Opinion | None:
    def prompt(room: int, has_tools: bool) -> str:
        values = {"diff": clip(_BOOKKEEPING.sub("", diff), room), "passed": passed, "objections": objections}
        return attempt.context.prompt("reviewer", "reviewer/review.md", task=attempt.task, **values)

    policy = attempt.context.policies["reviewer"]
    call = RoleCall(
        "reviewer", f"{attempt.key}.reviewer", "review", prompt, attempt.task, reasks=policy.review_reasks
    )
    form = policy.opinion_format(ReplyFormat(schemas.OPINION, schemas.OPINION))
    try:
        return attempt.ask(call, form, lambda reply: msgspec.convert(reply, Opinion))
    except InvalidReply:
        return None


def rule_on_tests(attempt: TaskContext, tests: str, failure: Failure, examples_pass: bool) -> list[Ruling]:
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
        )

    def convert(reply: dict[str, Any]) -> dict[str, Ruling]:
        # An ordinary review that faults the test file asks for a rewrite of it.
        faults = [
            issue.get("message", "") for issue in reply.get("issues", []) if issue.get("file") == task.tests
        ]
        rulings = {test: Ruling(test, "rewrite", faults[0]) for test in disputed if faults}
        for ruling in msgspec.convert(reply.get("rulings", []), list[Ruling]):
            test = ruling.test.rpartition("::")[2]
            rulings[test] = Ruling(test, ruling.ruling, ruling.reason)
        return rulings

    reasks = context.policies["reviewer"].review_reasks
    call = RoleCall("reviewer", f"{attempt.key}.dispute", "dispute", prompt, task, reasks=reasks)
    form = ReplyFormat(schemas.DISPUTE, schemas.record({"rulings": schemas.listing(schemas.RULING)}))
    try:
        given = attempt.ask(call, form, convert)
    except InvalidReply:
        given = {}
    return [given.get(test, Ruling(test, "stands")) for test in disputed]
