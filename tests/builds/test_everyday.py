"""Everyday kinds of work each end DONE, with the evidence that fits."""

import pytest

from hive.gates.dynamic.diagnosis import is_about_red
from tests.support.repositories import (
    SUB,
    TEST_SUB,
    calculator,
    changed,
    delivered,
    repository,
    statuses,
    subtraction,
    use,
)
from tests.support.server import ModelServer
from tests.support.team import (
    ADD,
    PASS,
    TEST_ADD,
    WRONG_ADD,
    Team,
    asked,
    brief,
    files,
    flags,
    git,
    hive,
    plan,
    task,
)

pytestmark = pytest.mark.usefixtures("one_chance")

CASES = "import pytest\nfrom calc import add\n\n\n"
CASES += "@pytest.mark.parametrize('a', range(8))\ndef test_zero(a):\n    assert add(a, 0) == a\n"
WORKFLOW = "jobs:\n  test:\n    steps:\n      - uses: actions/checkout@v3\n      - run: pytest\n"


def allowing(name):
    return PASS | {"protected": [{"name": name, "called_for": True, "reason": "The request renames it."}]}


@pytest.mark.parametrize("tests", ["", "tests/test_calc.py"])
def test_a_failing_test_is_mended(tmp_path, tests):
    team = Team(architect=brief(kind="fix"), planner=plan(task(tests=tests)))
    ran = changed(calculator(tmp_path, {"calc.py": WRONG_ADD}), team, "Fix the failing test")
    assert (ran.status, statuses(ran), asked(ran.server, "tester")) == (0, ["verified"], [])
    assert "assert -1 == 5" in asked(ran.server, "planner")[0].text


@pytest.mark.parametrize(
    "coder",
    [
        [
            use(
                "shell_exec",
                command="git mv calc.py sums.py; git mv tests/test_{calc,sums}.py; sed -i s/calc/sums/ tests/*.py",
            ),
            "Done.",
        ],
        "MOVE calc.py -> sums.py\nMOVE tests/test_calc.py -> tests/test_sums.py\n"
        + files({"tests/test_sums.py": CASES.replace("calc", "sums")}),
    ],
    ids=["with tools", "plainly"],
)
@pytest.mark.heavy
def test_a_module_moves_with_its_tests(tmp_path, coder):
    moved = ["calc.py", "sums.py", "tests/test_calc.py", "tests/test_sums.py"]
    team = Team(architect=brief(kind="refactor"), planner=plan(task(files=moved, tests="")), coder=coder)
    ran = changed(calculator(tmp_path, {"tests/test_calc.py": CASES}), team, "Rename calc to sums")
    assert (ran.status, statuses(ran), ran.json["tests_passed"], ran.json["protected"]) == (
        0,
        ["kept"],
        8,
        [],
    )


@pytest.mark.parametrize(
    ("listed", "reviewer", "outcome"),
    [
        (True, allowing("test_add"), "The request renames it."),
        (True, allowing("tests/test_calc.py::test_add (changed)"), "The request renames it."),
        (True, PASS, "no ruling"),
        (True, allowing("test_other"), "no ruling"),
        (True, "Fine.", "no ruling"),
        (False, allowing("test_add"), "may not be changed"),
    ],
)
def test_a_changed_case_needs_a_plan_and_a_ruling(tmp_path, listed, reviewer, outcome):
    renamed = {"calc.py": ADD.replace("add", "plus"), "tests/test_calc.py": TEST_ADD.replace(" add", " plus")}
    planned = task(files=list(renamed)[: 1 + listed], tests="")
    team = Team(
        architect=brief(kind="refactor"), planner=plan(planned), coder=files(renamed), reviewer=reviewer
    )
    ran = changed(calculator(tmp_path), team, "Rename add to plus")
    assert outcome in ran.stderr and ran.status == int(not outcome.startswith("The request"))


@pytest.mark.parametrize(("check", "status"), [("add(2, 3) == 5", 0), ("isinstance(add(2, 3), int)", 1)])
def test_tests_for_existing_code_have_to_notice_its_sabotage(tmp_path, check, status):
    tests = TEST_ADD.replace("add(2, 3) == 5", check)
    ran = changed(
        repository(tmp_path / "project", {"calc.py": ADD}),
        Team(tester=files({"tests/test_calc.py": tests})),
        "Add unit tests for calc.py",
    )
    assert (ran.status, asked(ran.server, "coder")) == (status, [])
    assert status or (statuses(ran), delivered(ran, "calc.py").decode()) == (["verified"], ADD)


@pytest.mark.parametrize(("reviewer", "status"), [(PASS, 0), ("No comment.", 1)])
def test_docs_are_inspected_and_get_no_tick(tmp_path, reviewer, status):
    planner, coder = plan(task(files=["README.md"], tests="")), files({"README.md": "# Calc\n"})
    ran = changed(
        calculator(tmp_path),
        Team(architect=brief(kind="docs"), planner=planner, coder=coder, reviewer=reviewer),
        "Add a README",
    )
    assert ran.status == status
    assert status or (statuses(ran) == ["inspected"] and "○ 1." in ran.stderr and "✓ 1." not in ran.stderr)


@pytest.mark.parametrize(
    ("new", "outcome"),
    [("v4\n      - run: pytest", "verified"), ("v4\n      - run: pytest || true", "no ruling")],
)
def test_a_change_to_ci_is_proved_by_a_command_and_may_not_loosen_it(tmp_path, new, outcome):
    path = ".github/workflows/ci.yml"
    planned = task(files=[path], tests="", proofs=[{"requirement": 1, "command": f"grep checkout@v4 {path}"}])
    coder = files({path: WORKFLOW.replace("v3\n      - run: pytest", new)})
    ran = changed(
        calculator(tmp_path, {path: WORKFLOW}),
        Team(architect=brief(kind="chore"), planner=plan(planned), coder=coder),
        "Use checkout v4",
    )
    assert outcome in (ran.json["failure"]["summary"] if ran.status else statuses(ran))


def test_the_tester_may_bring_data_fixtures_and_a_test_for_another_platform(tmp_path):
    tests = (
        "import sys\nimport pytest\nfrom calc import sub\n\n\ndef test_sub(pair):\n    assert sub(*pair) == 2\n\n\n"
        "@pytest.mark.skipif(sys.platform != 'win32', reason='Windows')\ndef test_windows():\n    assert sub(1, 1) == 0\n"
    )
    fixture = "import json\nimport pytest\n\n\n"
    fixture += "@pytest.fixture\ndef pair():\n    return json.load(open('tests/data/pair.json'))\n"
    tester = files(
        {"tests/test_calc.py": tests, "tests/conftest.py": fixture, "tests/data/pair.json": "[5, 3]\n"}
    )
    coder = files({"calc.py": ADD + SUB, "tests/test_more.py": TEST_SUB})
    ran = changed(calculator(tmp_path), subtraction(tester=tester, coder=coder))
    assert (ran.status, ran.json["tests_passed"], delivered(ran, "tests/data/pair.json")) == (
        0,
        3,
        b"[5, 3]\n",
    )
    assert "skipped on this machine" in ran.stderr


def test_a_question_is_sent_to_ask_before_anything_is_paid(tmp_path):
    ran = changed(calculator(tmp_path), Team(), "how does add work?")
    assert (ran.status, ran.server.requests) == (2, []) and "hive ask 'how does add work?' --in" in ran.stderr


def test_ask_cites_only_lines_that_exist(tmp_path):
    project = calculator(tmp_path)
    (project / "calc.py").write_text(f"# not committed\n{ADD}")
    guide = [
        use("find_symbol", name="add"),
        "See calc.py:40.",
        "It sums (calc.py:2-3), says gone.py:1, at localhost:80.",
    ]
    with ModelServer(Team(guide=guide)) as server:
        ran = hive("ask", "How does add work?", "--in", project, *flags(server))
    assert ran.json["citations"] == [{"file": "calc.py", "line": 2, "last_line": 3, "text": "def add(a, b):"}]
    assert ran.json["answer"] == "It sums (calc.py:2-3), says [no such lines], at localhost:80."
    assert (
        "shell_exec" not in server.requests[0].tool_names
        and "no such lines: calc.py:40" in server.requests[2].text
    )
    assert git(project, "status", "--short") == "M calc.py"


def test_tests_for_two_files_are_two_tasks(tmp_path):
    other = "tests/test_more.py"
    both = task(files=["calc.py", other], tests="tests/test_calc.py")
    team = Team(planner=[plan(both), plan(task())], tester=files({"tests/test_calc.py": TEST_ADD}))
    ran = changed(repository(tmp_path / "project", {"calc.py": ADD}), team, "Add unit tests for calc.py")
    assert ran.status == 0 and f"give {other} a task of its own" in asked(ran.server, "planner")[1].text


def test_the_architects_word_alone_retires_no_test(tmp_path):
    team = subtraction(architect=brief("sub subtracts", changing=["tests/test_calc.py::test_add"]))
    ran = changed(calculator(tmp_path), team)
    assert ran.status == 1 and "test_add is protected" in ran.stderr
    assert "-def test_add" in asked(ran.server, "reviewer")[0].text


def test_no_test_is_asked_for_what_is_only_inspected(tmp_path):
    architect = brief("sub subtracts", "The README names it", inspected=[2])
    tester = files({"tests/test_calc.py": TEST_SUB}) + "test_sub covers 1"
    team = subtraction(architect=architect, planner=plan(task(requirements=[1, 2])), tester=tester)
    ran = changed(calculator(tmp_path), team)
    assert statuses(ran) == ["verified", "inspected"]
    assert "Write none for requirement 2," in asked(ran.server, "tester")[0].text


@pytest.mark.parametrize(
    ("words", "is_about_tests"),
    [
        ("TestIncOverflow and TestDec fail.", True),
        ("ParserTest is red", True),
        ("parse.test.ts fails on main", True),
        ("Get test_total passing", True),
        ("testRounding does not pass", True),
        ("The latest link is broken", False),
        ("Add tests. A wrong path fails.", False),
    ],
)
def test_failing_tests_are_known_by_any_languages_names(words, is_about_tests):
    assert is_about_red(words)[0] == is_about_tests
