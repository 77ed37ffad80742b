"""`hive log` and `hive replay`, on a build with a dialogue, tools, a retry, a replan, resumes and a change."""

import json

import pytest

from tests.durability.scenario import leftovers
from tests.support.server import ModelServer
from tests.support.team import WRONG_ADD, Team, build, configure, files, hive


def snapshot(workspace):
    return {path: path.read_bytes() for path in workspace.rglob("*.json")}


def test_the_log_says_what_happened_and_why_by_task(finished):
    text = hive("log").stdout
    headings = [line.partition(":")[0] for line in text.splitlines() if not line.startswith(" ")]
    assert sorted(headings) == [f"Build {finished.name}", "TA", "TB", "TC", "TD.2", "TE.3"]
    for words in (
        "shell_exec",
        "REVIEWING → REPLAN: mC.py: Needless.",
        "needs an API key",
        "Return to version 1",
    ):
        assert words in text
    retried = hive("log", "--task", "tb").stdout
    assert "gates red: Test fails: tests/test_mB.py::test_B" in retried and "AssertionError" in retried
    assert "mA" not in retried and "'wrong'" not in retried
    assert "return 'wrong'" in hive("log", "--task", "TB", "--full").stdout
    assert hive("log", "--task", "TZ").status == 2


def test_the_log_as_json_has_every_event_in_order(finished):
    numbers = [event["number"] for event in hive("log", "--json").json["events"]]
    assert numbers == list(range(1, len(list(finished.glob("audit/*.json"))) + 1))


def test_a_replay_finds_no_difference_and_changes_nothing(finished):
    before = snapshot(finished)
    ran = hive("replay", "--json")
    assert (ran.status, ran.json["difference"]) == (0, "")
    assert ran.json["transitions"] == len(list(finished.glob("audit/*-transition.json")))
    assert snapshot(finished) == before and leftovers(finished) == []


@pytest.mark.heavy
def test_a_failed_build_and_its_second_allowance_replay_too(hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 0, "max_replans": 0})
    team = Team(coder=files({"calc.py": WRONG_ADD}))
    with ModelServer(team) as server:
        assert build(server).status == 1
        team.scripts["planner"] = "No plan."
        assert hive("resume", "--hint", "Add.").status == 1
    configure(hermes_home, orchestrator={"max_retries": 3, "max_replans": 2})
    assert hive("replay").stdout.startswith("No difference")


@pytest.mark.parametrize(
    ("step", "old", "new", "difference"),
    [
        (
            "d1.architect.1",
            "Adds numbers.",
            "Subtracts.",
            "the brief: summary is now Subtracts.; originally Adds",
        ),
        (
            "d1.architect.1",
            "requirements",
            "nothing",
            "needs a reply from the architect that is not on record",
        ),
        ("p1.planner.1", "Write mB", "Write more", "TB: title is now Write more; originally Write mB"),
        ("p1.TA.a1.coder.2", "mv draft", "cp draft", "TA: no stored reply asks for shell_exec"),
        ("p1.TB.a1.coder.1", "'wrong'", "'worse'", "TB, attempt 1: files: mB.py is now"),
        pytest.param(
            "p1.TC.a1.reviewer.1",
            "fatal",
            "pass",
            "TC, attempt 1: opinion: verdict is now pass; originally fatal",
            marks=pytest.mark.heavy,
        ),
    ],
)
def test_an_altered_reply_is_the_first_difference(finished, step, old, new, difference):
    path = next(finished.glob(f"audit/*-model-{step}.json"))
    event = json.loads(path.read_text())
    event["data"]["reply"] = json.loads(json.dumps(event["data"]["reply"]).replace(old, new))
    path.write_text(json.dumps(event))
    ran = hive("replay", "--json")
    assert ran.status == 1 and difference in ran.json["difference"]
    assert ran.json["event"] > event["number"] and f"at event {ran.json['event']}" in ran.stderr
