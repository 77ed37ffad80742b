"""The Reviewer gives opinions. Code turns them into verdicts."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from hive.roles import schemas
from hive.roles.json_replies import InvalidReply
from hive.roles.team import Team
from hive.storage.records import Failure, Issue, Opinion, PlannedTask, Ruling
from hive.text import clip

_BOOKKEEPING = re.compile(r"^diff --git .*\n(?:new file mode 100644\n)?index .*\n(?=--- )", re.MULTILINE)


def review(
    team: Team, key: str, task: PlannedTask, diff: str, passed: Sequence[str], objections: Sequence[Issue]
) -> Opinion | None:
    role = team.roles["reviewer"]
    issue = schemas.record({"file": schemas.TEXT, "message": schemas.short(160)})
    small = schemas.record(
        {"verdict": schemas.choice("pass", "minor"), "issues": schemas.listing(issue, maxItems=1)}
    )
    try:
        return team.ask(
            role,
            f"{key}.reviewer",
            lambda room: team.prompt(
                role,
                "reviewer/review.md",
                task=task,
                diff=clip(_BOOKKEEPING.sub("", diff), room),
                passed=passed,
                objections=objections,
            ),
            schema=schemas.OPINION,
            guide=schemas.as_guide(small if team.small else schemas.OPINION),
            convert=lambda reply: msgspec.convert(reply, Opinion),
            small_cap=120,
            reasks=0 if team.small else 1,
            task=task,
        )
    except InvalidReply:
        return None


def rule_on_tests(
    team: Team, key: str, task: PlannedTask, tests: str, failure: Failure, examples_pass: bool
) -> list[Ruling]:
    """A ruling for each disputed test. A test stands unless the Reviewer says plainly that it is wrong."""
    role, disputed = team.roles["reviewer"], failure.disputable

    def prompt(room: int) -> str:
        return team.prompt(
            role,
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

    try:
        given = team.ask(
            role,
            f"{key}.dispute",
            prompt,
            schema=schemas.DISPUTE,
            guide=schemas.as_guide(schemas.record({"rulings": schemas.listing(schemas.RULING)})),
            convert=convert,
            small_cap=200,
            reasks=0 if team.small else 1,
            task=task,
        )
    except InvalidReply:
        given = {}
    return [given.get(test, Ruling(test, "stands")) for test in disputed]
