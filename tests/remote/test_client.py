"""`hive.remote`, as a program uses it."""

import asyncio
import logging
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme

from hive.errors import UsageError
from hive.remote import AgentAPI, Attachment, BackendClient, Message, RemoteError
from tests.remote.server import TOKEN, HiveServer
from tests.support.daemon import eventually


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("hive.integrations.remote.connection._FIRST_PAUSE", 0.01)
    monkeypatch.setattr("hive.integrations.remote.rest._FIRST_PAUSE", 0.01)


@contextmanager
def serving(server, handler, *, answers_superseded=False, **options):
    client = BackendClient(server_url=server.url, token=TOKEN, heartbeat_seconds=0.05, **options)
    client.on_task(answers_superseded=answers_superseded)(handler)
    loop, before = asyncio.new_event_loop(), len(server.registrations())
    thread = threading.Thread(target=loop.run_until_complete, args=[client.start(["claude_code"])])
    thread.start()
    try:
        eventually(lambda: len(server.registrations()) > before, 20)
        yield client
    finally:
        loop.call_soon_threadsafe(loop.create_task, client.stop())
        thread.join()
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


async def echo(agent_handle, backend, msg):
    await msg.reply(f"{agent_handle} on {backend}: {msg.text}")


class Held:
    """A handler that replies once the test lets it."""

    def __init__(self):
        self.begun, self.free = [], threading.Event()

    async def __call__(self, agent_handle, backend, msg):
        self.begun.append((agent_handle, msg.thread_id))
        while not self.free.is_set():
            await asyncio.sleep(0.01)
        await msg.reply(msg.text)


@pytest.mark.heavy
def test_the_documented_program_answers_and_ends_on_ctrl_c(server):
    page = (Path(__file__).parents[2] / "docs/remote.md").read_text()
    program = re.search(r"```python\n(.*?)```", page, re.S)[1]
    program = program.replace("https://hive.example.com", server.url).replace("ahv_your_token", TOKEN)
    task = server.ask("Hi", agent="echo")
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as process:
        try:
            task.ended()
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 0)
    assert server.replies() == ["Hello from echo! You said: Hi"]


@pytest.mark.parametrize("server", [{}, {"fencing": False}], indirect=True)
def test_a_handler_has_the_message_its_thread_and_the_api(server, caplog):
    caplog.set_level(logging.DEBUG)
    seen = {}

    async def handle(agent_handle, backend, msg: Message):
        api = client.api
        seen.update(msg=msg, history=await msg.get_thread_history(limit=2), me=await api.get_me())
        seen["after"] = await api.get_messages(msg.thread_id, 50, "t1-2")
        seen["memory"] = await api.get_memory_context("s1", ["ada"], agent_handle)
        await msg.reply("My response", mentions=["@other-agent"])
        await api.post_message(msg.thread_id, "Hello!", agent_handle="my-agent")
        await api.save_memories([{"content": "REST"}], space_id="s1", agent_handle="my-agent")
        await api.report_stats({"input_tokens": 1000})

    server.say("One"), server.say("Two")
    with serving(server, handle) as client:
        extra = {
            "mentions": ["hive"],
            "attachments": [{"id": "a", "mime_type": "image/png", "size_bytes": None}],
        }
        task = server.ask("Three", message=extra).ended()
    msg = seen["msg"]
    assert (task.status, msg.id, msg.text, msg.author_handle, msg.space_id) == (
        "completed",
        "t1-3",
        "Three",
        "ada",
        "s1",
    )
    assert (msg.mentions, msg.attachments) == (["hive"], [Attachment("a", content_type="image/png")])
    assert [each.text for each in seen["history"] + seen["after"]] == ["Two", "Three", "Three"]
    assert (seen["me"]["id"], seen["memory"]) == ("b1", ("Notes on s1", "Be brief."))
    assert server.replies() == ["My response", "Hello!"] and server.threads["t1"][3]["mentions"] == [
        "@other-agent"
    ]
    assert server.posted["memories"][0]["task_id"] == "task1" and server.posted["stats"] == [
        {"input_tokens": 1000}
    ]
    assert server.registrations()[0]["supported_backends"] == ["claude_code"]
    assert not [each for each in caplog.records if TOKEN in each.getMessage() and "uvicorn" not in each.name]


def test_caps_and_serial_threads_hold_and_a_waiting_task_has_no_lease(server):
    places = (
        [("a", "t1")] * 3
        + [("a", f"t{n}") for n in (2, 3, 4)]
        + [("b", "t5"), ("b", "t6"), ("c", "t7"), ("c", "t8")]
    )
    tasks = [server.ask(str(n), thread, agent=agent) for n, (agent, thread) in enumerate(places)]
    with serving(server, held := Held(), max_concurrency=5, agent_concurrency={"id-b": 1}):
        eventually(lambda: tasks[0].steps.count("heartbeat") > 2)
        assert sorted(held.begun) == [("a", "t1"), ("a", "t2"), ("a", "t3"), ("b", "t5"), ("c", "t7")]
        assert sum(not task.steps for task in tasks) == 5
        held.free.set()
        assert {task.ended().status for task in tasks} == {"completed"}
    assert server.replies() == ["0", "1", "2"] and tasks[0].steps.count("capability") == 1
    assert {"type": "heartbeat"} in server.frames


def test_an_agent_with_only_a_handle_is_serial_and_a_long_wait_is_logged(server, monkeypatch, caplog):
    monkeypatch.setattr("hive.integrations.remote.client.LONG_WAIT_SECONDS", 0.1)
    tasks = [server.ask("Hi", thread, agent_id=None, space_id=None) for thread in ("t1", "t2")]
    with serving(server, held := Held()):
        eventually(lambda: "task2 has waited" in caplog.text and held.begun)
        assert (held.begun, tasks[1].steps) == ([("hive", "t1")], [])


def test_a_dropped_connection_and_repeated_offers_repeat_nothing(server):
    with serving(server, held := Held()):
        first = server.ask("One")
        eventually(lambda: held.begun)
        server.send(first.frame)
        server.hang_up()
        second = server.ask("Two", "t2")
        eventually(lambda: len(server.registrations()) == 2)
        held.free.set()
        first.ended(), second.ended()
        server.send(first.frame)
        server.ask("Three").ended()
    assert (server.replies(), server.replies("t2"), first.steps.count("ack")) == (
        ["One", "Three"],
        ["Two"],
        1,
    )


@pytest.mark.parametrize("server", [{}, {"fencing": False}], indirect=True)
def test_a_lost_claim_cancels_the_handler_and_a_new_offer_is_taken(server, caplog):
    with serving(server, held := Held()):
        task = server.ask("One")
        eventually(lambda: held.begun)
        server.expire(task)
        eventually(lambda: len(held.begun) == 2)
        held.free.set()
        task.ended()
    assert (task.attempt, server.replies(), task.steps.count("complete")) == (2, ["One"], 1)


def test_writes_whose_answers_were_lost_take_effect_once(server):
    server.faults = {step: ["before", "after"] for step in ("start", "reply", "complete")} | {
        "ack": ["before"]
    }
    with serving(server, echo):
        task = server.ask("Hi")
        eventually(lambda: task.steps.count("complete") == 2)
    assert (task.attempt, server.replies()) == (1, ["hive on hive: Hi"])


def test_other_frames_and_others_tasks_start_nothing(server):
    with serving(server, held := Held()):
        held.free.set()
        for frame in (
            "not JSON",
            "[]",
            {},
            {"type": "shell"},
            {"type": "task"},
            {"type": "task", "task_id": 1},
        ):
            server.send(frame)
        server.send({"type": "generate", "request_id": "g1", "backend": "claude_code", "prompt": "Go."})
        unknown = server.ask("New", task_type="deploy")
        carrying = server.ask("Both", superseded_trigger_ids=["t1-1"])
        server.tasks["task1"].status = "processing"
        server.send(unknown.frame | {"task_type": "thread_reply"})
        server.ask("Last").ended()
    assert (server.replies(), unknown.steps, carrying.steps) == (["Last"], ["ack"], [])
    [answer] = [frame for frame in server.frames if frame["type"] == "generate_response"]
    assert (answer["request_id"], answer["text"], bool(answer["error"])) == ("g1", "", True)


def test_carried_requests_are_in_the_context_or_the_task_fails(server):
    async def handle(agent_handle, backend, msg):
        await msg.reply(" ".join(each.text for each in await msg.get_thread_context(size=1)))

    server.say("Old"), server.say("Chatter")
    with serving(server, handle, answers_superseded=True):
        server.ask("New", superseded_trigger_ids=["t1-1"]).ended()
        missing = server.ask("Again", superseded_trigger_ids=["deleted"]).ended()
    assert server.replies() == ["Old New"] and "is gone" in missing.error
    assert server.registrations()[0]["capabilities"] == ["superseded_triggers"]


def test_a_handler_that_raises_or_gives_no_review_fails_its_task(server):
    async def handle(agent_handle, backend, msg):
        if msg.text == "Raise":
            raise ValueError(f"No use for {TOKEN}")
        if "Plan" in msg.text:
            await msg.reply(f"Read: {msg.text}")

    with serving(server, handle):
        raised = server.ask("Raise")
        silent, reviewed = (
            server.ask("", task_type="artifact_review", artifact_context={"title": title, "content": "Text"})
            for title in ("Notes", "Plan")
        )
        reviewed.ended()
    assert (raised.error, silent.error) == ("No use for [redacted]", "The agent gave no review.")
    assert (silent.review, reviewed.review, server.replies()) == ("", "Read: Plan\n\nText", [])


@pytest.mark.parametrize(
    ("change", "remedy"),
    [({"token": "ahv_another_one"}, "hive setup"), ({"close_with": 4003}, "hive upgrade")],
)
def test_a_refused_token_or_version_ends_the_run(server, change, remedy):
    vars(server).update(change)
    client = BackendClient(server.url, TOKEN)
    client.on_task(echo)
    with pytest.raises(RemoteError, match=remedy) as caught:
        client.run()
    assert TOKEN not in str(caught.value) and not caught.value.__cause__


def test_over_tls_only_a_trusted_certificate_will_do(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with HiveServer(tls={"ssl_certfile": tmp_path / "server.pem"}) as server:
        with pytest.raises(RemoteError, match=r"(?i)certificate"):
            asyncio.run(AgentAPI(server.url, TOKEN, patience=0).get_me())
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with serving(server, echo):
            assert server.ask("Hi").ended().status == "completed"


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="1 or more"):
        BackendClient("https://hive.test", TOKEN, agent_concurrency={"a": 0})
    with pytest.raises(UsageError, match="on_task"):
        BackendClient("https://hive.test", TOKEN).run()
    with pytest.raises(UsageError, match="no server"):
        asyncio.run(Message("m", "Hi", "t").reply("Hello"))
