"""What keeps a build from paying twice for the same reading, or the same work."""

import pytest

from tests.support.repositories import (
    SUB,
    TEST_SUB,
    calculator,
    changed,
    delivered,
    edit,
    repository,
    subtraction,
    use,
)
from tests.support.server import ModelServer, Say
from tests.support.team import ADD, PASS, Team, asked, build, configure, files, flags, hive, plan, task


def test_the_code_that_a_request_is_about_is_sent_once_in_the_shared_beginning(quick, tmp_path):
    ran = changed(calculator(tmp_path), subtraction(), "Add sub(a, b) beside add in calc.py.")
    assert len({seen.turns[0]["content"] for seen in ran.server.requests}) == 1
    for role in ("architect", "planner", "tester", "coder"):
        [seen] = asked(ran.server, role)
        assert ADD in seen.turns[0]["content"] and seen.text.count(ADD) == 1


def _long_calculator(tmp_path):
    return calculator(
        tmp_path, {"calc.py": ADD + "".join(f"\n\nLIMIT_{n} = {n + 10**9}\n" for n in range(300))}
    )


def test_a_role_with_tools_is_not_sent_guessed_parts_of_a_long_file(quick, tmp_path):
    ran = changed(_long_calculator(tmp_path), Team(planner="GIVE UP: enough"), "Add sub(a, b) beside add.")
    for seen in ran.server.requests:
        assert "calc.py: add" in seen.text and ADD not in seen.text


def test_a_tasks_roles_go_on_from_what_the_planner_read_and_the_verifier_does_not(quick, tmp_path):
    reading = use("file_read", path="calc.py")
    wrong = files({"calc.py": edit(ADD, ADD + SUB.replace("a - b", "b - a"))})
    team = subtraction(
        planner=[reading, plan()],
        tester=[reading, files({"tests/test_calc.py": TEST_SUB})],  # the same call again is no loop
        coder=[wrong, files({"calc.py": edit("    return b - a\n", "    return a - b\n")})],
    )
    ran = changed(_long_calculator(tmp_path), team)
    assert ran.status == 0, ran.output
    planner, (first, second) = asked(ran.server, "planner")[-1], asked(ran.server, "coder")
    for seen in (asked(ran.server, "tester")[0], first, second, *asked(ran.server, "reviewer")):
        assert seen.turns[: len(planner.turns)] == planner.turns and seen.text.count("LIMIT_99 =") == 1
    assert "no more tool calls" not in asked(ran.server, "tester")[1].text
    assert "b - a" not in first.text and "+    return b - a" in second.turns[-1]["content"]
    [verifier] = asked(ran.server, "verifier")
    assert not verifier.tool_results and "+    return a - b" in verifier.text


def test_a_reading_that_would_crowd_a_role_is_not_passed_on(quick, hermes_home, tmp_path):
    configure(hermes_home, orchestrator={"prompt_tokens": 1000})
    reading = Say(calls=[("file_read", {"path": "calc.py", "offset": 100 * n}) for n in range(9)])
    team = subtraction(planner=[reading, plan()], tester="GIVE UP: enough")
    ran = changed(_long_calculator(tmp_path), team, "Add sub(a, b).")
    assert len(asked(ran.server, "planner")[1].tool_results) == 9
    assert not asked(ran.server, "tester")[0].tool_results


@pytest.mark.parametrize(
    "draft",
    [
        use("file_write", path="calc.py", content=ADD + SUB),
        use("shell_exec", command="echo '# a - b' >> calc.py"),
    ],
)
def test_a_planners_own_draft_is_kept_from_the_tester(quick, tmp_path, draft):
    ran = changed(calculator(tmp_path), subtraction(planner=[draft, plan()]), "Add sub(a, b).", "--quick")
    assert ran.status == 0 and "a - b" not in str(asked(ran.server, "tester")[0].body)


def test_the_planners_reading_outlasts_a_stop_and_ends_with_its_version(quick, tmp_path):
    team = subtraction(planner=[use("search", pattern="def add"), plan()])
    with ModelServer(team) as server:
        waiting = build(server, "Add sub(a, b).", "--in", calculator(tmp_path), "--approve-plan", "--quick")
        assert waiting.status == 3
        assert hive("resume", "--answer", "yes", *flags(server)).status == 0
        assert len(asked(server, "planner")) == 2 and asked(server, "coder")[0].tool_results
        team.scripts |= {"planner": plan(), "tester": "GIVE UP: enough"}
        hive("change", "Add mul(a, b).", "--build", waiting.json["build"], "--yes", *flags(server))
    later = [seen for seen in asked(server, "tester") if "mul(a, b)" in seen.text]
    assert later and not any(seen.tool_results for seen in later)


def test_documents_to_be_built_from_are_shared_whole_and_others_are_not(quick, tmp_path):
    documents = {f"docs/part{number}.md": f"Rule {number}.\n" + "Filler.\n" * 1000 for number in range(5)}
    for request, is_shared in (("Implement the library in docs/.", True), ("Mend a typo.", False)):
        project = repository(tmp_path / str(is_shared), documents)
        ran = changed(project, Team(architect="GIVE UP: enough"), request)
        assert (
            all(text in ran.server.requests[0].turns[0]["content"] for text in documents.values())
            == is_shared
        )


@pytest.mark.heavy
def test_a_task_that_only_lacked_a_file_keeps_its_tests_and_code(quick, tmp_path):
    old = "import calc\n\n\ndef test_no_sub():\n    assert not hasattr(calc, 'sub')\n"
    ruling = {"name": "tests/test_old.py::test_no_sub", "called_for": True, "reason": "It asks for sub."}
    team = subtraction(
        planner=[plan(), plan(task(files=["calc.py", "tests/test_old.py"]))],
        coder=[
            files({"calc.py": ADD + SUB}) + "GIVE UP: test_no_sub forbids it.",
            "DELETE tests/test_old.py",
        ],
        reviewer=PASS | {"protected": [ruling]},
    )
    ran = changed(calculator(tmp_path, {"tests/test_old.py": old}), team)
    assert ran.status == 0, ran.output
    assert (
        "its work is kept" in asked(ran.server, "planner")[1].text and len(asked(ran.server, "tester")) == 1
    )
    assert delivered(ran, "calc.py").decode() == ADD + SUB and b"def test_sub" in delivered(
        ran, "tests/test_calc.py"
    )


@pytest.mark.parametrize(
    ("request_", "is_chinese"),
    [
        ("Encode a host such as 納豆.example.org in the address.", False),
        ("给 `parse(text, strict)` 增加 mailto 支持", True),
    ],
)
def test_the_brief_is_asked_for_in_chinese_only_for_a_request_in_chinese(
    quick, tmp_path, request_, is_chinese
):
    ran = changed(calculator(tmp_path), Team(architect="GIVE UP: enough"), request_)
    assert ("in Chinese" in ran.server.requests[0].text) == is_chinese
