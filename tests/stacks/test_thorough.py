"""--thorough through the command line, with the real coverage.py, mutmut and pytest."""

import sys

import pytest

from hive.gates.strength.measures import hunt
from tests.support.server import ModelServer, Say, Status
from tests.support.team import Team, asked, brief, build, configure, files, flags, hive, plan, task

pytestmark = pytest.mark.usefixtures("real_pytest")

CODE = "def add(a, b):\n    if a is None:\n        return b\n    return a + b\n"
WEAK = "from calc import add\n\n\ndef test_zero():\n    assert add(2, 0) == 2\n"
STRONG = "from calc import add\n\n\ndef test_sum():\n    assert add(2, 3) == 5\n"
WRONG = "\n\ndef test_wrong():\n    assert add(2, 2) == 5\n"
PATH = "tests/test_calc.py"


def team(second, **scripts):
    return Team(**{"coder": files({"calc.py": CODE}), "tester": [files({PATH: WEAK}), second]} | scripts)


@pytest.mark.heavy
def test_survivors_go_back_to_the_tester_and_a_resume_repeats_nothing():
    script = team(files({PATH: STRONG + WRONG}), reviewer=[lambda _: Status(401), {"verdict": "pass"}])
    with ModelServer(script) as server:
        stopped = build(server, "A function add(a, b).", "--thorough")
        measured = [event["key"] for event in stopped.events("gate")]
        ran = hive("resume", "--yes", *flags(server))

    assert (stopped.status, ran.status) == (4, 0), ran.output
    assert [event["key"] for event in ran.events("gate") if ".a1." in event["key"]] == measured[1:]
    _, second = asked(server, "tester")
    assert "- return a + b\n+ return a - b" in second.text
    strength = ran.json["strength"]
    assert strength["before"] == {"made": 2, "tried": 2, "killed": 1}
    assert strength["after"] == {"made": 2, "tried": 2, "killed": 2}
    assert (strength["lines_covered"], strength["lines_total"]) == (3, 4)
    assert strength["uncovered"] == {"calc.py": [3]}
    assert (strength["survivors"], strength["added_tests"]) == ([], ["test_sum"])
    assert (ran.project / PATH).read_text() == WEAK + STRONG.removeprefix("from calc import add\n")
    assert ran.json["tests_passed"] == 2
    screen = hive("status").output
    assert "never run: calc.py:3" in screen
    assert "catch: 2 of 2" in screen
    assert "test_wrong fails on the real code" in screen


@pytest.mark.slow
def test_a_weakened_test_is_refused_and_the_survivor_reported():
    weakened = WEAK.replace("== 2", "is not None") + STRONG
    with ModelServer(team(Say(calls=[("file_write", {"path": PATH, "content": weakened})]))) as server:
        ran = build(server, "A function add(a, b).", "--thorough")

    assert ran.status == 0, ran.output
    assert (ran.project / PATH).read_text() == WEAK
    strength = ran.json["strength"]
    assert strength["survivors"] == [
        {"file": "calc.py", "line": 4, "before": "return a + b", "after": "return a - b"}
    ]
    assert strength["notes"] == ["The tester's new tests were not kept: they redefine test_zero"]
    assert "missed: calc.py:4" in hive("status").output


@pytest.mark.slow
def test_time_is_bounded_and_a_started_program_is_covered(hermes_home):
    configure(hermes_home, thorough={"seconds": 0.001})
    test = (
        "import subprocess, sys\n\n\ndef test_run():\n"
        "    assert subprocess.check_output([sys.executable, 'calc.py']) == b'3\\n'\n"
    )
    script = Team(
        planner=plan(task(files=["calc.py", "lib/unused.py"])),
        tester=files({PATH: test}),
        coder=files({"calc.py": "print(1 + 2)\n", "lib/unused.py": "LIMIT = 3\n"}),
    )
    with ModelServer(script) as server:
        strength = build(server, "Print a sum.", "--thorough").json["strength"]

    assert (strength["lines_covered"], strength["uncovered"]) == (1, {"lib/unused.py": [1]})
    assert strength["after"]["tried"] == 0 < strength["after"]["made"]
    assert "thorough.seconds" in strength["notes"][0]


def test_a_missing_extra_is_named_before_any_model_is_paid(monkeypatch):
    monkeypatch.setitem(sys.modules, "mutmut.mutation.mutators", None)
    with ModelServer(Team(architect=brief())) as server:
        ran = build(server, "A function add(a, b).", "--thorough")

    assert (ran.status, server.requests) == (2, [])
    assert "[thorough]" in ran.output


@pytest.mark.slow
def test_a_mutant_that_never_ends_is_killed_and_other_tests_have_their_say(environments_of, tree_of):
    code = "def down(n):\n    while n:\n        n -= 1\n    return n\n\n\nLIMIT = 3\n"
    own = "from m import down\n\n\ndef test_down():\n    assert down(3) == 0\n"
    other = "import m\n\n\ndef test_limit():\n    assert m.LIMIT == 3\n"
    tree = tree_of({"m.py": code, "test_own.py": own, "test_other.py": other})
    found = hunt(environments_of("python"), tree, {"m.py": {3, 7}}, "test_own.py")
    assert (found.made, found.tried, found.survivors) == (5, 5, [])
