"""The toolkits through which agents reach one another."""

from asyncio import run

import pytest

from hive import Agent
from hive.errors import Stopped
from hive.memory.store import HiveStore
from hive.models.scripted import ScriptedModel, call
from hive.runtime import DaemonDelegationToolkit, DelegationToolkit, ToolError
from hive.tools.a2a import A2AStore, A2AToolkit, MessageType
from hive.tools.comms import CommsToolkit
from hive.tools.delegation import DelegationEngine
from hive.tools.notepad import NotepadManager
from hive.tools.sub_agents import SubAgentManager, SubAgentToolkit


@pytest.fixture
def store():
    store = HiveStore()
    for name, role in {
        "ann": "Writes documentation",
        "bob": "Reviews Python code",
        "eve": "翻译文档",
    }.items():
        run(store.agents.add(name, role))
    return store


def a2a(store, name):
    return A2AToolkit(A2AStore(), store, name)


def test_comms_inboxes_are_separate_and_names_are_not_paths(tmp_path):
    folder = tmp_path / "comms"
    CommsToolkit(folder, "ann").send_message("../bob", "hello")
    assert CommsToolkit(folder, "../bob").read_inbox().endswith("ann: hello")
    assert CommsToolkit(folder, "bob").read_inbox() == "No messages."
    assert [path.name for path in tmp_path.rglob("*")] == ["comms", "hive.db"]


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        ("request", "response"),
        ("query", "answer"),
        ("review", "feedback"),
        ("delegate", "ack"),
        ("answer", "ack"),
    ],
)
def test_a_reply_takes_its_type_and_thread_from_the_message(store, asked, answered):
    messages = A2AStore()
    first = run(messages.send(MessageType(asked), "ann", "bob", "Subject", "Body"))
    run(a2a(store, "bob").reply(first.message_id, "Here"))
    _, reply = run(messages.thread(first.thread_id))
    assert (reply.type, reply.to_agent, reply.subject, reply.body) == (answered, "ann", "Re: Subject", "Here")


def test_the_inbox_is_by_priority_and_private(store):
    ann, bob = a2a(store, "ann"), a2a(store, "bob")
    run(ann.send_query("BOB", "Later?"))
    run(ann.send_request("bob", "Now", "It burns", priority=1))
    run(ann.send_review_request("bob", "Draft", "Look"))
    assert [line.split()[2] for line in run(bob.check_inbox()).splitlines()] == [
        "[REQUEST]",
        "[QUERY]",
        "[REVIEW]",
    ]
    with pytest.raises(ToolError, match="no message"):
        run(a2a(store, "eve").read_message("msg-2"))
    assert "It burns" in run(bob.read_message("msg-2"))
    assert "ACK" in run(bob.accept_request("msg-1"))
    assert "REJECT" in run(bob.reject_request("msg-3", "Busy"))
    assert run(bob.check_inbox()) == "No unread messages."
    assert len(run(bob.check_inbox(unread_only=False)).splitlines()) == 3
    with pytest.raises(ToolError, match="asks for nothing"):
        run(ann.reject_request("msg-5"))


def test_finding_agents(store):
    ann = a2a(store, "ann")
    assert run(ann.find_agent("code review")) == "Best match:\n- bob: Reviews Python code"
    assert "Best match:\n- eve" in run(ann.find_agent("翻译"))
    assert "ann" not in run(ann.list_agents())
    for nobody in ("ann", "zed"):
        with pytest.raises(ToolError, match="Agents: bob, eve"):
            run(ann.send_query(nobody, "Hello?"))


def test_daemon_delegation_queues_a_goal_that_only_its_sender_can_check(store):
    ann, eve = (DaemonDelegationToolkit(DelegationEngine(store), store, name) for name in ("ann", "eve"))
    assert "goal-1" in run(ann.delegate_task("bob", "Review it"))
    assert "pending" in run(ann.check_delegation("goal-1"))
    with pytest.raises(ToolError):
        run(eve.check_delegation("goal-1"))
    run(store.agents.end("bob", "removed"))
    assert "cancelled" in run(ann.check_delegation("goal-1"))
    assert [goal.kind for goal in run(store.goals.pending("ann"))] == ["report"]
    assert "bob" not in run(ann.list_peers())


def test_standalone_delegation_returns_the_result_and_refuses_a_circle():
    team = {}
    for name, other in (("ann", "bob"), ("bob", "ann")):
        model = ScriptedModel([call("delegate_task", agent_name=other, task="You do it"), f"{name} did it"])
        team[name] = Agent(name, model, toolkits=[DelegationToolkit(team)])
    result = team["ann"].run_sync("Go")
    assert result.messages[-2].content == "bob did it"
    assert "waiting for this very work" in team["bob"].model.requests[-1].messages[-1].content


def test_sub_agents_are_limited_in_number_and_depth(store, tmp_path):
    ann = SubAgentToolkit(SubAgentManager(store, tmp_path), store, "ann")
    for number in range(5):
        run(ann.spawn_sub_agent(f"child {number}", "Helper", "Help"))
    with pytest.raises(ToolError, match="maximum of 5"):
        run(ann.spawn_sub_agent("sixth", "Helper", "Help"))
    run(ann.bound_to("sub-1").spawn_sub_agent("grandchild", "Helper", "Help"))
    with pytest.raises(ToolError, match="depth of 2"):
        run(ann.bound_to("sub-6").spawn_sub_agent("too deep", "Helper", "Help"))
    with pytest.raises(ToolError, match="no sub-agent"):
        run(ann.bound_to("bob").terminate_sub_agent("sub-1"))

    NotepadManager(tmp_path).write("sub-1", "Halfway")
    assert "Halfway" in run(ann.read_sub_agent_journal("sub-1"))
    run(ann.send_instruction("sub-1", "Hurry"))
    assert "Pending goals: 2" in run(ann.get_sub_agent_status("sub-1"))
    assert "still running" in run(ann.get_sub_agent_result("sub-1"))
    run(ann.terminate_sub_agent("sub-1"))
    assert run(store.agents.get("sub-6")).status == "terminated"
    assert run(store.goals.pending("sub-6")) == []
    with pytest.raises(ToolError, match="has ended"):
        run(ann.send_instruction("sub-1", "More"))
    assert "sub-7" in run(ann.spawn_sub_agent("sixth", "Helper", "Help"))


def test_without_a_daemon_a_callback_runs_the_child_at_once(store, tmp_path):
    model = ScriptedModel([Stopped("No budget"), "Forty-two", ValueError("Broken")])

    async def run_child(child):
        return await Agent(child.name, model, child.role, agent_id=child.agent_id).run_once(child.task)

    kit = SubAgentToolkit(SubAgentManager(store, tmp_path, run_child), store, "coder")
    with pytest.raises(Stopped):
        run(kit.spawn_sub_agent("sum", "Adds", "40 + 2"))
    assert run(kit.spawn_sub_agent("sum", "Adds", "40 + 2")) == "sub-1 (sum) ended as completed.\nForty-two"
    assert "Forty-two" in run(kit.get_sub_agent_result("sub-1"))
    with pytest.raises(ToolError, match="Broken"):
        run(kit.spawn_sub_agent("other", "Adds", "1 + 1"))
    assert "alive" not in run(kit.list_sub_agents())
