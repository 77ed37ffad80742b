import pytest
from transitions import MachineError

from hive.builds.states import State
from hive.orchestrator.machine import TRANSITIONS, BuildMachine
from tests.support.server import ModelServer
from tests.support.team import (
    ADD,
    IDEA,
    WRONG_ADD,
    Team,
    asked,
    brief,
    configure,
    files,
    flags,
    hive,
    plan,
    task,
)


def test_the_table_has_12_states_and_23_transitions():
    assert len(State) == 12
    assert len({(row.source, row.target) for row in TRANSITIONS}) == len(TRANSITIONS) == 23


@pytest.mark.parametrize("state", State)
def test_each_listed_transition_is_taken_and_any_other_is_refused(state):
    listed = {row.trigger: row.target for row in TRANSITIONS if row.source is state}
    for trigger in {row.trigger for row in TRANSITIONS}:
        if trigger in listed:
            assert BuildMachine(state).fire(trigger) is listed[trigger]
        else:
            with pytest.raises(MachineError):
                BuildMachine(state).fire(trigger)
    with pytest.raises(AttributeError):
        BuildMachine(state).fire("to_DONE")


@pytest.mark.heavy
def test_one_troubled_build_takes_every_transition_but_the_ready_briefs(quick, hermes_home):
    configure(
        hermes_home, orchestrator={"max_reasks": 0, "max_retries": 1, "max_replans": 3, "max_disputes": 0}
    )
    fatal = {"verdict": "fatal", "issues": [{"file": "calc.py", "message": "the wrong approach"}]}
    document = {"id": "D", "title": "Notes", "files": ["NOTES.md"], "requirements": [1]}
    team = Team(
        architect=["prose", brief(questions=["Integers only?"]), brief()],
        planner=["prose", plan(), plan(), plan(document), plan(task())],
        coder=[
            files({"calc.py": WRONG_ADD}),
            files({"calc.py": WRONG_ADD}),
            files({"calc.py": ADD}),
            files({"NOTES.md": "Notes\n"}),
            "I am done.",
            "Really.",
            files({"calc.py": ADD}),
        ],
        reviewer=[fatal, {"verdict": "pass"}],
    )
    with ModelServer(team) as server:
        no_brief = hive("build", IDEA, "--check", "test -f calc.py", *flags(server))
        assert (no_brief.status, no_brief.json["state"]) == (1, "FAILED")

        question = hive("resume", "--json")
        assert (question.status, question.json["questions"]) == (3, ["Integers only?"])
        assert "Integers only?" in question.stderr
        assert hive("resume", "--answer", "Floats too.").status == 3
        assert "Floats too." in asked(server, "architect")[-1].text

        no_plan = hive("resume", "--answer", "yes", "--json")
        assert (no_plan.status, no_plan.json["brief"]["confirmed_by"]) == (1, "user")

        gave_up = hive("resume", "--json")
        assert gave_up.status == 1
        assert (gave_up.workspace / "best/NOTES.md").exists()

        done = hive("resume", "--hint", "Use the plus sign.", "--json")
        assert done.status == 0
        assert "Use the plus sign." in asked(server, "coder")[-1].text
        assert (done.project / "NOTES.md").exists()

        changing = hive("change", "Also subtract.", "--json")
    assert changing.status == 3
    assert {row.trigger for row in TRANSITIONS} - set(changing.triggers) == {"ready_brief"}
