"""The agents' cycles, with the real SDK against a loopback server."""

import asyncio
import json
import re
import signal
from asyncio import run

import pytest

from hive.daemon import HiveDaemon
from hive.daemon.agents import cycles, journal
from hive.daemon.agents.agenda import Agenda
from hive.errors import HiveError
from hive.memory.folders import workspace_of
from hive.memory.semantic import SemanticMemory
from hive.memory.store import HiveStore
from hive.settings.load import save_settings
from hive.settings.paths import hive_home
from hive.tools.a2a import A2AStore, MessageType
from hive.tools.notepad import NotepadManager
from hive.tools.sub_agents import SubAgentManager
from hive.tools.world import WorldState
from tests.support.daemon import eventually, forked_daemon, hive, run_cycles, status_at_its_end
from tests.support.server import ModelServer, Say, Silence, Status


def add(server, name, tools="a2a,notepad"):
    hive("agents", "add", name, "--tools", tools, "--model", "mock", "--base-url", server.url)


def goals(name):
    return json.loads(hive("agents", "show", name, "--json"))["goals"]


def outcomes(name):
    return [(goal["status"], goal["result"]) for goal in goals(name)]


def speaker(seen):
    return re.search(r"You are (\w+)", seen.text)[1]


def use(name, /, **arguments):
    return Say(calls=[(name, arguments)])


def conversation(seen):
    if seen.tool_results:
        return "Sent."
    if speaker(seen) == "bob":
        return use("reply", message_id="msg-1", body="Canberra")
    if "[RESPONSE]" in seen.text:
        return f"Bob says {'Canberra' if 'Canberra' in seen.text else 'nothing'}."
    return use("send_request", to_agent="bob", subject="Geography", body="The capital of Australia?")


@pytest.mark.parametrize(
    "fault",
    [
        "goal.tool.before:1",  # the request is sent, and its result not yet recorded
        pytest.param("goal.reply.after:1", marks=pytest.mark.slow),
        pytest.param("goal.tool.after:1", marks=pytest.mark.slow),
        pytest.param("goal.reply.after:2", marks=pytest.mark.slow),
        pytest.param("goal.reply.after:3", marks=pytest.mark.slow),
        pytest.param("goal.tool.before:2", marks=pytest.mark.slow),
        pytest.param("goal.reply.after:5", marks=pytest.mark.slow),
    ],
)
def test_a_request_and_its_reply_survive_a_kill(fault, forks):
    save_settings({"daemon.cycle_seconds": 0.05})
    with ModelServer(conversation) as server:
        add(server, "ann")
        add(server, "bob")
        hive("agents", "tell", "ann", "Ask bob for the capital of Australia.")
        with forked_daemon(forks, HIVE_FAULT=fault) as first:
            assert status_at_its_end(first) == -signal.SIGKILL
        with forked_daemon(forks) as second:
            eventually(lambda: ("completed", "Bob says Canberra.") in outcomes("ann"))
            second.signal(signal.SIGTERM)
            assert status_at_its_end(second) == 0
    assert [message.type for message in run(A2AStore().inbox("bob", False))] == ["request"]
    assert [message.body for message in run(A2AStore().inbox("ann", False))] == ["Canberra"]
    assert sorted(map(speaker, server.requests)) == ["ann"] * 3 + ["bob"] * 2  # as many as without a kill


def test_an_outside_effect_that_a_kill_leaves_in_doubt_is_not_repeated(forks):
    with ModelServer([use("file_edit", path="n", old_text="1", new_text="1+1"), "Done."]) as server:
        add(server, "ann", "file")
        workspace = workspace_of(hive_home(), "ann")
        workspace.mkdir(parents=True)
        (workspace / "n").write_text("1")
        hive("agents", "tell", "ann", "Add one.")
        with forked_daemon(forks, HIVE_FAULT="goal.tool.before") as process:
            assert status_at_its_end(process) == -signal.SIGKILL
        run_cycles(1)
    assert (workspace / "n").read_text() == "1+1"
    assert server.requests[-1].tool_results == [journal.OUTCOME_UNKNOWN]


def test_notes_are_still_saved_after_the_daemons_database_is_moved_aside():
    def answer(seen):
        return "Saved." if seen.tool_results else use("save_note", content="Gold")

    with ModelServer(answer) as server:
        for _ in range(2):
            add(server, "ann", "knowledge")
            hive("agents", "tell", "ann", "Note it.")
            run_cycles(1)
            (hive_home() / "hive.db").unlink()
    assert SemanticMemory(hive_home(), "ann").count() == 2


def test_idle_agents_cost_nothing_and_are_paid_each_cycle():
    with ModelServer([]) as server:
        add(server, "ann")
        WorldState().apply_job("ann", "analyst")
        run_cycles(3)
    assert server.requests == server.visits == []
    assert WorldState().account("ann").balance == 100 + 3 * 50


def test_a_schedule_counts_cycles_across_restarts():
    hive("agents", "add", "ann")
    hive("agents", "tell", "ann", "Report", "--every", "3")
    fired = []
    for _ in range(3):
        run_cycles(2, test_mode=True)
        fired.append(len(goals("ann")))
    assert fired == [0, 1, 2]
    assert all(result.startswith("[test-mode] ann") for _, result in outcomes("ann"))
    hive("agents", "cancel", "ann", "schedule-1")
    run_cycles(4, test_mode=True)
    assert len(goals("ann")) == 2


def test_an_unanswered_question_gets_the_final_answer_and_thanks_wake_nobody():
    with ModelServer(["Blue.", use("reply", message_id="msg-2", body="Thanks"), "Noted."]) as server:
        add(server, "ann")
        add(server, "bob")
        run(A2AStore().send(MessageType.QUERY, "ann", "bob", "Colour", "Which colour?"))
        run_cycles(5)
    thread = [(message.type, message.body) for message in run(A2AStore().thread("msg-1"))]
    assert thread == [("query", "Which colour?"), ("answer", "Blue."), ("ack", "Thanks")]
    assert "Which colour?" in server.requests[1].text


def test_delegations_and_sub_agents_report_back():
    def answer(seen):
        if seen.tool_results:
            return "Handed out."
        if speaker(seen) != "ann":
            return f"Work of {speaker(seen)}"
        if "ended as completed" in seen.text:
            return "Noted."
        delegation = ("delegate_task", {"agent_name": "bob", "objective": "One half"})
        return Say(
            calls=[delegation, ("spawn_sub_agent", {"name": "kid", "role": "Helps", "task": "The rest"})]
        )

    with ModelServer(answer) as server:
        add(server, "ann", "delegation,sub_agents")
        add(server, "bob")
        hive("agents", "tell", "ann", "Split the work.")
        run_cycles(5)
    reports = [
        goal["objective"].rpartition("Result: ")[2] for goal in goals("ann") if goal["kind"] == "report"
    ]
    assert sorted(reports) == ["Work of bob", "Work of kid"]
    assert run(HiveStore().agents.get("sub-1")).status == "completed"
    assert len(server.requests) == 6


def test_a_sub_agent_works_in_its_parents_folder():
    def answer(seen):
        if seen.tool_results or "ended as" in seen.text:
            return "Done."
        if speaker(seen) == "kid":
            return use("file_write", path="found.txt", content="gold")
        return use("spawn_sub_agent", name="kid", role="Digs", task="Dig")

    with ModelServer(answer) as server:
        add(server, "ann", "sub_agents,file")
        hive("agents", "tell", "ann", "Go.")
        run_cycles(2)
    assert (workspace_of(hive_home(), "ann") / "found.txt").read_text() == "gold"
    assert str(workspace_of(hive_home(), "ann")) in hive("agents", "show", "sub-1")


def test_a_parent_is_told_when_the_user_removes_its_sub_agent():
    hive("agents", "add", "ann")
    run(SubAgentManager(HiveStore(), hive_home()).spawn("ann", "kid", "Digs", "Dig"))
    hive("agents", "remove", "kid")
    [report] = goals("ann")
    assert "sub-1 (kid) ended as removed" in report["objective"]


def test_a_sub_agent_expires_and_takes_its_children_with_it():
    def answer(seen):
        if seen.tool_results or "ended as" in seen.text:
            return "Waiting."
        name = {"ann": "kid", "kid": "grandkid"}[speaker(seen)]
        return use("spawn_sub_agent", name=name, role="Helps", task="Work", max_cycles=1)

    with ModelServer(answer) as server:
        add(server, "ann", "sub_agents")
        hive("agents", "tell", "ann", "Go.")
        run_cycles(4)
    assert [run(HiveStore().agents.get(child)).status for child in ("sub-1", "sub-2")] == [
        "expired",
        "terminated",
    ]
    assert "ended as expired" in goals("ann")[-1]["objective"]


def test_the_daily_cap_holds_a_goal_and_raising_it_rebuys_nothing():
    def answer(seen):
        calls = [("write_notepad", {"content": "entry"})] if len(seen.tool_results) < 4 else []
        return Say("Done.", calls, input_tokens=300, output_tokens=700)

    save_settings({"daemon.daily_tokens": 4000})
    with ModelServer(answer) as server:
        add(server, "ann", "notepad")
        hive("agents", "tell", "ann", "Write four entries.")
        run_cycles(3)
        assert len(server.requests) == 3
        assert "raise daemon.daily_tokens" in hive("agents")
        assert "3,000 of 4,000" in hive("agents")
        save_settings({"daemon.daily_tokens": 40_000})
        run_cycles(1)
    assert len(server.requests) == 5
    assert NotepadManager().read("ann").count("entry") == 4
    assert outcomes("ann") == [("completed", "Done.")]


def test_a_refused_key_holds_the_goal_without_hammering_the_server():
    with ModelServer([Status(401, "Bad key"), "Done."]) as server:
        add(server, "ann")
        hive("agents", "tell", "ann", "Go.")
        run_cycles(5)
        assert len(server.requests) == 1 and "waits" in hive("agents", "list")
        run_cycles(1)
    assert outcomes("ann") == [("completed", "Done.")]


def test_with_no_model_chosen_nothing_is_downloaded():
    hive("agents", "add", "ann")
    hive("agents", "tell", "ann", "Go.")
    run_cycles(1)
    assert outcomes("ann") == [("pending", "No model is chosen. Choose one with `hive setup`.")]


def test_a_long_goal_goes_on_over_several_cycles(monkeypatch):
    monkeypatch.setattr(journal, "TURN_SECONDS", 0)
    with ModelServer([use("write_notepad", content="entry")] * 2 + ["Done."]) as server:
        add(server, "ann", "notepad")
        hive("agents", "tell", "ann", "Go.")
        run_cycles(2)
        assert outcomes("ann") == [("pending", "")]
        run_cycles(1)
    assert outcomes("ann") == [("completed", "Done.")]
    assert NotepadManager().read("ann").count("entry") == 2


def test_stopping_does_not_wait_for_a_silent_model_and_keeps_the_goal():
    async def stop_once_asked():
        daemon = HiveDaemon()
        running = asyncio.create_task(daemon.start())
        await asyncio.to_thread(eventually, lambda: server.requests)
        daemon.stop()
        await running

    with ModelServer([Silence(), "Done."]) as server:
        add(server, "ann")
        hive("agents", "tell", "ann", "Go.")
        run(stop_once_asked())
        assert [(goal["status"], goal["stalls"]) for goal in goals("ann")] == [("pending", 0)]
        run_cycles(1)
    assert outcomes("ann") == [("completed", "Done.")]


def test_a_stop_while_the_daemon_is_starting_is_not_lost():
    async def stop_at_once():
        daemon = HiveDaemon()
        running = asyncio.create_task(daemon.start())
        await asyncio.sleep(0)
        daemon.stop()
        await asyncio.wait_for(running, 20)

    run(stop_at_once())


def test_a_cancelled_goal_stops_before_its_next_step():
    def answer(seen):
        run(HiveStore().goals.cancel("ann", "goal-1"))
        return use("write_notepad", content="Too late")

    with ModelServer(answer) as server:
        add(server, "ann")
        hive("agents", "tell", "ann", "Go.")
        run_cycles(2)
    assert (len(server.requests), NotepadManager().read("ann"), outcomes("ann")) == (
        1,
        "",
        [("cancelled", "")],
    )


def test_a_goal_that_never_ends_fails_and_its_sender_is_told():
    with ModelServer(lambda seen: use("read_notepad")) as server:
        add(server, "bob", "notepad")
        run(A2AStore().send(MessageType.REQUEST, "ann", "bob", "Work", "Do it"))
        run_cycles(2)
    assert len(server.requests) == 25
    assert [message.type for message in run(A2AStore().inbox("ann"))] == ["reject"]


def test_a_goal_that_keeps_killing_the_daemon_is_given_up():
    hive("agents", "add", "ann")
    store = HiveStore()
    goal = run(store.goals.add("ann", "Crash"))
    for _ in range(cycles.MAX_STALLS):
        run(Agenda(store.database).start(goal))
    run_cycles(1, test_mode=True)
    assert outcomes("ann")[0][0] == "failed"


def test_the_daemon_rings_alarms(caplog):
    run(HiveStore().alarms.add("ann", "Stand up", 0))
    run_cycles(2)
    assert "Stand up" in caplog.text
    assert run(HiveStore().alarms.pending("ann")) == []


def test_each_chores_failure_is_logged_once_for_as_long_as_it_lasts(monkeypatch, caplog):
    cycle_fails = iter([True, True, False, True, True])

    async def run_cycle(self):
        if next(cycle_fails):
            raise HiveError("No cycle.")

    async def check_once(self):
        raise HiveError("No alarm.")

    monkeypatch.setattr(cycles.AgentCycles, "run_cycle", run_cycle)
    monkeypatch.setattr("hive.tools.alarms.AlarmChecker.check_once", check_once)
    run_cycles(5)
    assert (caplog.messages.count("No cycle."), caplog.messages.count("No alarm.")) == (2, 1)


def test_an_agent_has_the_users_own_toolkit(hermes_home):
    (hermes_home / "hive").mkdir(parents=True)
    (hermes_home / "hive/dice.py").write_text(
        "from hive import Toolkit, tool\n\n\nclass Dice(Toolkit):\n"
        '    @tool()\n    def roll(self) -> int:\n        """Roll a die."""\n        return 4\n'
    )
    with ModelServer(
        lambda seen: f"It is {seen.tool_results[0]}." if seen.tool_results else use("roll")
    ) as server:
        add(server, "ann", tools="dice.py:Dice")
        hive("agents", "tell", "ann", "Roll a die.")
        run_cycles(1)
    assert outcomes("ann") == [("completed", "It is 4.")]
