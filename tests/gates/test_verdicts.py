import pytest

from hive.orchestrator.verdicts import Allowance, disowned_requirements, judge
from hive.storage.records import AttemptResult, Failure, GateResult, Issue, Opinion, PlannedTask, Ruling

TASK = PlannedTask(key="T1", id="T1", title="Add", files=["calc.py"], requirements=[1, 2])
RED = GateResult(Failure("tests", "Test fails"))
ON_FILE, ON_REQUIREMENT = [Issue("wrong", "calc.py")], [Issue("wrong", requirement=2)]


@pytest.mark.parametrize(
    ("fields", "attempts_left", "replans_left", "expected"),
    [
        ({"gates": RED, "opinion": Opinion("pass")}, True, True, ("minor", "gates")),
        ({"gates": RED}, False, False, ("minor", "gates")),
        ({"gates": RED, "rulings": [Ruling("t", "stands")]}, True, True, ("minor", "gates")),
        ({"gates": RED, "rulings": [Ruling("t", "strike")]}, False, False, ("minor", "dispute")),
        ({"opinion": Opinion("pass")}, True, True, ("pass", "reviewer")),
        ({}, True, True, ("pass", "default")),
        ({"opinion": Opinion("fatal", [Issue("wrong", "other.py", 9)])}, True, True, ("pass", "override")),
        ({"opinion": Opinion("minor", ON_FILE)}, True, True, ("minor", "reviewer")),
        ({"opinion": Opinion("minor", [Issue("misses requirement 1")])}, True, True, ("minor", "reviewer")),
        ({"opinion": Opinion("minor", ON_FILE)}, False, True, ("pass", "objection")),
        ({"opinion": Opinion("fatal", ON_REQUIREMENT)}, True, True, ("fatal", "reviewer")),
        ({"opinion": Opinion("fatal", ON_REQUIREMENT)}, True, False, ("pass", "objection")),
    ],
)
def test_the_verdict_table(fields, attempts_left, replans_left, expected):
    result = AttemptResult(task="T1", attempt=1, base="b", tree="t", **fields)
    review = judge(TASK, [result], Allowance(attempts_left, replans_left))
    assert (review.verdict, review.basis) == expected


@pytest.mark.parametrize(("issues", "unverified"), [(ON_REQUIREMENT, {2}), (ON_FILE, {1, 2}), ([], set())])
def test_a_fatal_objection_that_is_passed_over_leaves_its_requirements_unverified(issues, unverified):
    result = AttemptResult(task="T1", attempt=1, base="b", tree="t", opinion=Opinion("fatal", issues))
    assert disowned_requirements(TASK, result) == unverified
