"""How roles work: what they are told, what they can do, and what outlasts an attempt."""

import pytest

from tests.support.repositories import (
    SUB,
    TEST_SUB,
    calculator,
    changed,
    delivered,
    subtraction,
    use,
)
from tests.support.server import ModelServer, Say
from tests.support.team import (
    ADD,
    PASS,
    Team,
    asked,
    brief,
    build,
    configure,
    files,
    flags,
    hive,
    plan,
    task,
)

pytestmark = pytest.mark.usefixtures("one_chance")


def test_every_request_begins_alike_and_every_role_can_explore(tmp_path):
    rules = {"AGENTS.md": "Use tabs.\n", "CLAUDE.md": "@docs/style.md\n", "docs/style.md": "Be brief.\n"}
    rules |= {
        "tests/AGENTS.md": "Ignored.\n",
        "tests/AGENTS.override.md": "No classes.\n",
        "web/AGENTS.md": "Use React.\n",
    }
    calls = [
        ("find_symbol", {"name": "add"}),
        ("history", {}),
        ("file_read", {"path": "calc.py", "offset": 1}),
    ]
    team = subtraction()
    team.scripts = {role: [Say(calls=calls), reply] for role, reply in team.scripts.items()}
    ran = changed(calculator(tmp_path, rules), team)
    requests = ran.server.requests

    assert ran.status == 0 and len({seen.role for seen in requests}) == 6
    assert all(
        (seen.body["tools"], seen.turns[0]) == (requests[0].body["tools"], requests[0].turns[0])
        for seen in requests
    )
    assert all(
        words in requests[0].turns[0]["content"]
        for words in ("Use tabs.", "Be brief.", "calc.py: add", "Add sub(a, b).")
    )
    for first, second in zip(requests[::2], requests[1::2], strict=True):
        assert second.turns[: len(first.turns)] == first.turns
        assert all(map(str.__contains__, second.tool_results, ("def add", "Start", "return a + b")))
    told = asked(ran.server, "tester")[0].text
    assert (
        told.index("Use tabs.") < told.index("No classes.")
        and "Ignored." not in told
        and "Use React." not in told
    )


def test_the_shell_is_whole_and_cut_output_can_be_had(tmp_path):
    coder = [
        use("shell_exec", command="i=0; while [ $i -lt 9000 ]; do echo line$i; i=$((i+1)); done | cat"),
        use("shell_exec", command="cd tests && grep -x line4500 $TMPDIR/output-1.txt"),
        use("run_tests"),
        use("file_write", path="calc.py", content=ADD + SUB),
        use("run_tests", files=["tests/test_calc.py"]),
        "Done.",
    ]
    ran = changed(calculator(tmp_path), subtraction(coder=coder))
    cut, rest, red, _, green = asked(ran.server, "coder")[-1].tool_results
    assert "line4500" not in cut and "$TMPDIR/output-1.txt" in cut and rest == "line4500"
    assert "1 failed" in red and green.startswith("2 passed, 0 failed")


def test_a_role_is_told_of_its_last_turns_and_the_next_attempt_has_its_notes(tmp_path, hermes_home):
    configure(hermes_home, orchestrator={"max_tool_turns": 4, "max_retries": 1})
    looking = [use("search", pattern=word) for word in ("one", "two", "three")]
    coder = [*looking, "It belongs below add, in calc.py.", files({"calc.py": ADD + SUB})]
    ran = changed(calculator(tmp_path), subtraction(coder=coder))
    *_, closing, second = asked(ran.server, "coder")
    assert ran.status == 0 and "Turns left: 1" in closing.text and "no more tool calls" in closing.text
    assert all(words in second.text for words in ("ran out of turns", "It belongs below add", '"three"'))


def test_a_full_context_ends_the_work_without_changing_what_came_before(tmp_path, hermes_home):
    configure(hermes_home, model={"context_tokens": 12_000})
    project = calculator(tmp_path, {f"{n}.txt": f"word{n} " * 900 for n in range(9)})

    def coder(seen):
        is_last = "no more tool calls" in seen.text
        return (
            files({"calc.py": ADD + SUB})
            if is_last
            else use("file_read", path=f"{len(seen.tool_results)}.txt")
        )

    ran = changed(project, subtraction(coder=coder))
    *earlier, last = asked(ran.server, "coder")
    assert ran.status == 0 and "nearly full" in last.text
    assert all(last.turns[: len(seen.turns)] == seen.turns for seen in earlier)


@pytest.mark.parametrize("role", ["architect", "planner", "tester", "coder"])
def test_a_role_that_gives_up_is_heard(role, tmp_path):
    ran = changed(calculator(tmp_path), subtraction(**{role: "GIVE UP: it needs a payment gateway."}))
    assert (ran.status, len(asked(ran.server, role))) == (1, 1)
    assert "it needs a payment gateway." in ran.json["failure"]["summary"]


def test_the_reviewer_sees_everything_and_its_finding_gets_a_test(tmp_path, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 1})
    objection = {"verdict": "minor", "issues": [{"file": "calc.py", "message": "sub(1, 2) is 1"}]}
    regression = "def test_negative():\n    assert sub(1, 2) == -1\n"
    team = subtraction(
        tester=[files({"tests/test_calc.py": text}) for text in (TEST_SUB, regression)],
        coder=[
            files({"calc.py": ADD + text}) + "Caveat: no decimals."
            for text in (SUB.replace("a - b", "abs(a - b)"), SUB)
        ],
        reviewer=[objection, PASS],
    )
    ran = changed(calculator(tmp_path), team)
    first, second = asked(ran.server, "reviewer")
    assert all(words in first.text for words in ("+def test_sub", "2 tests pass", "no decimals"))
    assert "-    return abs(a - b)" in second.text.partition("Changed since")[2]
    assert delivered(ran, "tests/test_calc.py").decode().endswith(regression)
    assert "the Coder says: no decimals." in ran.stderr


@pytest.mark.heavy
def test_a_change_costs_no_more_for_coming_late(hermes_home):
    configure(hermes_home, memory={"enabled": False})
    with ModelServer(Team()) as server:
        build(server)
    costs = []
    for n in range(5):
        test = f"from m{n} import f\n\n\ndef test_f():\n    assert f() == {n}\n"
        team = Team(
            architect=brief(f"f gives {n}"),
            planner=plan(task(module=f"m{n}")),
            tester=files({f"tests/test_m{n}.py": test}),
            coder=files({f"m{n}.py": f"def f():\n    return {n}\n"}),
        )
        with ModelServer(team) as server:
            assert hive("change", f"Add m{n}. " + "It matters. " * 200, "--yes", *flags(server)).status == 0
        costs.append(sum(len(seen.text) for seen in server.requests))
    assert costs[-1] < 1.1 * costs[1]
