"""`hive.api` returns results, and neither prints nor exits."""

import pytest

from hive import api
from hive.errors import Interrupted, UsageError
from tests.support.server import ModelServer
from tests.support.team import ADD, IDEA, Team, asked, brief, files

pytestmark = pytest.mark.usefixtures("quick")


def model(server):
    return {"model": "scripted", "base_url": server.url}


def test_a_build_gives_its_result_and_its_events_in_silence(tmp_path, capfd):
    events = []
    with ModelServer(Team()) as server:
        done = api.build(IDEA, yes=True, out=tmp_path / "calc", on_event=events.append, **model(server))
    assert (done.state, done.exit_status, done.project) == ("DONE", 0, str(tmp_path / "calc"))
    assert all(hasattr(done, name) for name in done.to_json())
    assert {"opened", "model", "gate", "transition"} <= {event.kind for event in events}
    assert api.status(done.build).to_json() == done.to_json()
    assert capfd.readouterr() == ("", "")


def test_a_question_goes_to_the_callback_and_without_one_the_build_waits():
    questions, team = [], Team(architect=[brief(questions=["Floats too?"]), brief()])

    def answer(question):
        questions.append(question)
        return "Floats too." if question.text else "yes"

    with ModelServer(team) as server:
        waiting = api.build(IDEA, **model(server))
        assert (waiting.exit_status, waiting.questions) == (3, ["Floats too?"])
        assert api.resume(waiting.build, on_question=answer).state == "DONE"
    assert [question.kind for question in questions] == ["brief", "brief"]
    assert "Floats too." in asked(server, "coder")[0].text


def test_a_spent_budget_is_a_result_and_a_stop_flag_interrupts():
    stop = api.StopFlag()
    with ModelServer(Team()) as server:
        stopped = api.build(IDEA, yes=True, budget_tokens=10, **model(server))
        assert stopped.exit_status == 4 and "--budget-tokens" in stopped.error
        with pytest.raises(Interrupted):
            api.resume(
                budget_tokens=10**6, stop=stop, on_event=lambda event: event.kind == "model" and stop.set()
            )
        assert api.resume().state == "DONE"
    assert len(asked(server, "architect")) == 1


def test_a_change_makes_the_next_version():
    test = "from calc import neg\n\n\ndef test_neg():\n    assert neg(2) == -2\n"
    with ModelServer(Team()) as server:
        first = api.build(IDEA, yes=True, **model(server))
    team = Team(
        architect=brief("neg(a) negates"),
        tester=files({"tests/test_calc.py": test}),
        coder=files({"calc.py": f"{ADD}\n\ndef neg(a):\n    return -a\n"}),
    )
    with ModelServer(team) as server:
        second = api.change("Add neg(a).", build=first.build, yes=True, **model(server))
    assert (second.state, second.version) == ("DONE", 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"budget": 1}, "no flag 'budget'"),
        ({"budget_tokens": "many"}, "wrong type"),
        ({"budget_usd": 0}, "zero"),
    ],
)
def test_a_wrong_flag_is_refused_before_there_is_a_build(flags, cause, hermes_home):
    with pytest.raises(UsageError, match=cause):
        api.build(IDEA, **flags)
    assert not list(hermes_home.glob("hive/workspaces/*"))
