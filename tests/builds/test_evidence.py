"""Each tick is earned: by a test of its own that bites, with no luck, and after a second look."""

import socket

import pytest

from tests.support.repositories import (
    SUB,
    TEST_SUB,
    calculator,
    changed,
    delivered,
    statuses,
    subtraction,
    use,
)
from tests.support.sandboxes import sandbox_named
from tests.support.server import ModelServer
from tests.support.team import (
    ADD,
    PASS,
    TEST_ADD,
    WRONG_ADD,
    Team,
    asked,
    brief,
    build,
    configure,
    files,
    hive,
    plan,
    task,
)

pytestmark = pytest.mark.usefixtures("one_chance")

THREE = brief("add adds", "sub subtracts", "mul multiplies")
CLAMPED = SUB.replace("a - b", "max(a - b, 0)")
FINDING = files(
    {
        "tests/test_x.py": "from calc import sub\n\n\ndef test_negative():\n    assert sub(1, 2) == -1\n\n\n"
        "def test_zero():\n    assert sub(1, 1) == 0\n"
    }
)
FINDING += "test_negative: the result is clamped"


def test_one_test_earns_one_tick():
    with ModelServer(Team(architect=THREE, planner=plan(task(requirements=[1, 2, 3])))) as server:
        ran = build(server)
    assert ran.status == 1 and "Requirement 1 has no test in" in asked(server, "tester")[1].text


def test_the_tester_says_what_each_test_covers(tmp_path):
    tester = (
        files({"tests/test_calc.py": TEST_ADD + TEST_SUB})
        + "- `test_add` covers 1\ntest_sub covers requirement 2."
    )
    team = Team(
        architect=brief("adds", "subtracts"),
        planner=plan(task(requirements=[1, 2])),
        tester=tester,
        coder=files({"calc.py": ADD + SUB}),
    )
    with ModelServer(team) as server:
        ran = build(server)
    assert [entry["tests"] for entry in ran.json["requirements"]] == [
        ["tests/test_calc.py::test_add"],
        ["tests/test_calc.py::test_sub"],
    ]


def test_an_open_objection_to_a_refactor_is_no_tick(tmp_path):
    objection = {"verdict": "minor", "issues": [{"file": "calc.py", "message": "Neither is met."}]}
    planner = plan(task(tests="", requirements=[1, 2]))
    team = Team(
        architect=brief("a", "b", kind="refactor"),
        planner=planner,
        coder=files({"calc.py": f"{ADD}# tidy\n"}),
        reviewer=objection,
    )
    assert (
        changed(calculator(tmp_path), team, "Tidy up").json["failure"]["summary"]
        == "Requirement 1 is not met"
    )


@pytest.mark.parametrize(
    "body",
    [
        "assert True",
        "assert callable(calc.add)",
        "assert isinstance(calc.add(2, 3), int)",
        "calc.add = lambda a, b: 5\n    assert calc.add(2, 3) == 5",
        "try:\n        assert calc.add(2, 3) == 5\n    except AssertionError:\n        pass",
    ],
)
def test_a_test_that_notices_no_wrong_result_proves_nothing(body):
    tester = files({"tests/test_calc.py": f"import calc\n\n\ndef test_add():\n    {body}\n"})
    with ModelServer(Team(tester=tester, coder=files({"calc.py": WRONG_ADD}))) as server:
        ran = build(server)
    assert ran.status == 1 and "still pass when the work is sabotaged" in ran.json["failure"]["detail"]


def test_the_tester_gets_a_weak_test_back_and_its_better_one_finds_the_fault(hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 1})
    weak = "from calc import add\n\n\ndef test_exists():\n    assert callable(add)\n"
    tester, coder = (
        [files({"tests/test_calc.py": text}) for text in (weak, TEST_ADD)],
        [files({"calc.py": text}) for text in (WRONG_ADD, ADD)],
    )
    with ModelServer(Team(tester=tester, coder=coder)) as server:
        ran = build(server)
    assert (statuses(ran), (ran.project / "calc.py").read_text()) == (["verified"], ADD)
    assert "a wrong value is returned" in asked(server, "tester")[1].text


def test_a_variable_that_the_tests_name_is_sabotaged_before_code_that_they_do_not_run(hermes_home):
    configure(hermes_home, proof={"sabotages": 1})
    tests = "import calc\n\n\ndef test_version():\n    assert calc.VERSION == '1.0'\n"
    code = files({"calc.py": f'VERSION = "1.0"\n\n\n{ADD}'})
    with ModelServer(Team(tester=files({"tests/test_calc.py": tests}), coder=code)) as server:
        ran = build(server)
    assert statuses(ran) == ["verified"] and len(asked(server, "tester")) == 1


def test_sabotage_that_survives_is_reported_and_does_not_block(hermes_home):
    configure(hermes_home, proof={"reported_sabotages": 3})
    with ModelServer(Team(coder=files({"calc.py": ADD + SUB}))) as server:
        ran = build(server)
    assert ran.status == 0 and "no new test notices if a wrong value is returned, at calc.py:6" in ran.stderr


@pytest.mark.parametrize(
    "code",
    [
        "import os\n\n\ndef add(a, b):\n    return a + b + (os.environ['PYTHONHASHSEED'] != '0')\n",
        pytest.param(
            "SEEN = []\n\n\ndef add(a, b):\n    SEEN.append(a)\n    return SEEN[0] + b\n",
            marks=pytest.mark.heavy,
        ),
    ],
    ids=["one hash seed", "one order"],
)
def test_luck_is_not_a_pass_and_is_not_retried(code, hermes_home, request):
    request.getfixturevalue("real_pytest" if "SEEN" in code else "quick")
    configure(hermes_home, proof={"repeats": 2}, orchestrator={"max_retries": 3})
    tests = TEST_ADD + "\n\ndef test_other():\n    assert add(7, 0) > 0\n"
    with ModelServer(
        Team(tester=files({"tests/test_calc.py": tests}), coder=files({"calc.py": code}))
    ) as server:
        ran = build(server)
    assert (
        "passes only some of the time" in ran.json["failure"]["summary"] and len(asked(server, "coder")) == 2
    )


@pytest.mark.parametrize("was_flaky", ["", "2", pytest.param("4", marks=pytest.mark.heavy)])
def test_flakiness_is_the_changes_fault_only_if_it_is_new(tmp_path, hermes_home, was_flaky):
    configure(hermes_home, proof={"repeats": 2})
    flaky = "import os\n\n\ndef add(a, b):\n    return a + b + (os.environ['PYTHONHASHSEED'] == '2')\n"
    ran = changed(
        calculator(tmp_path, {"calc.py": flaky.replace("2", was_flaky) if was_flaky else ADD}),
        subtraction(coder=files({"calc.py": flaky + SUB})),
    )
    assert (ran.status, ran.json["flaky"]) == ((0, ["tests.test_calc::test_add"]) if was_flaky else (1, []))


def test_an_item_that_the_brief_drops_comes_back():
    with ModelServer(Team()) as server:
        ran = build(
            server,
            "A calculator:\n1. add(a, b) returns the sum\n2. divide(a, b) refuses zero\n3. a history of results",
        )
    assert (
        ran.json["brief"]["requirements"][1:] == ["divide(a, b) refuses zero", "a history of results"]
        and ran.status == 1
    )


def test_a_finding_is_repaired_and_its_test_delivered(tmp_path):
    team = subtraction(
        coder=[files({"calc.py": ADD + text}) for text in (CLAMPED, SUB)],
        verifier=[use("search", pattern="def test"), FINDING],
    )
    ran = changed(calculator(tmp_path), team)
    assert (delivered(ran, "calc.py").decode(), ran.json["second_look"]["findings"]) == (
        ADD + SUB,
        {"test_negative": "the result is clamped"},
    )
    tests = delivered(ran, "tests/test_calc_edge_cases.py").decode()
    assert "test_negative" in tests and "test_zero" not in tests
    assert "test_sub" not in asked(ran.server, "verifier")[-1].text and len(asked(ran.server, "planner")) == 1
    assert hive("replay").status == 0


def test_a_finding_that_is_never_repaired_prevents_done(tmp_path, hermes_home):
    configure(hermes_home, orchestrator={"max_replans": 1})
    ran = changed(
        calculator(tmp_path), subtraction(coder=files({"calc.py": ADD + CLAMPED}), verifier=FINDING)
    )
    assert ran.status == 1 and len(asked(ran.server, "verifier")) == 1


@pytest.mark.parametrize(
    ("scripts", "arguments", "said"),
    [
        (
            {
                "verifier": FINDING,
                "reviewer": PASS
                | {"rulings": [{"test": "test_negative", "ruling": "strike", "reason": "not asked"}]},
            },
            [],
            "dismissed: test_negative: not asked",
        ),
        (
            {"verifier": "It is surely broken."},
            [],
            "No second look was taken: the verifier gave nothing usable",
        ),
        ({"verifier": FINDING}, ["--quick"], "No second look was taken: it was turned off"),
    ],
)
def test_a_second_look_that_blocks_nothing_is_reported(tmp_path, scripts, arguments, said):
    ran = changed(
        calculator(tmp_path),
        subtraction(coder=files({"calc.py": ADD + CLAMPED}), **scripts),
        "Add sub.",
        *arguments,
    )
    assert ran.status == 0 and said in ran.stderr


def test_each_bound_on_the_proof_holds(hermes_home):
    configure(
        hermes_home,
        proof={"sabotages": 1, "reported_sabotages": 9, "second_looks": 0, "repeats": 9, "seconds": 0.001},
    )
    unlucky = "import os\n\n\ndef add(a, b):\n    return a + b + (os.environ['PYTHONHASHSEED'] == '3')\n"
    with ModelServer(Team(coder=files({"calc.py": unlucky}))) as server:
        ran = build(server)
    assert ran.status == 0 and "1 of 1 faults noticed" in ran.stderr and not asked(server, "verifier")


@pytest.mark.heavy
def test_the_verifier_reaches_no_host_that_the_user_opened(tmp_path, hermes_home):
    sandbox_named("bubblewrap")
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        configure(hermes_home, sandbox={"hosts": [f"localhost:{port}"]})
        knock = use("shell_exec", command=f": 3<>/dev/tcp/127.0.0.1/{port}; echo status=$?")
        ran = changed(
            calculator(tmp_path), subtraction(reviewer=[knock, PASS], verifier=[knock, "No findings."])
        )
    assert "status=0" in asked(ran.server, "reviewer")[1].text
    assert "status=1" in asked(ran.server, "verifier")[1].text
