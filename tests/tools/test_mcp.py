import asyncio
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from hive import Agent, MCPToolkit, ScriptedModel, ToolError
from hive.errors import Stopped, UsageError
from hive.models.scripted import call
from hive.settings.schema import Settings
from hive.tools.catalog import choose
from hive.tools.mcp.record import read_record

SERVER = str(Path(__file__).parents[1] / "support/mcp_server.py")


def test_an_agent_uses_a_server_and_outlives_its_crash(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    steps = [
        call("math_add", a=2, b=3),
        call("math_add", a="two", b=3),
        call("read", path="missing"),
        call("variable", name="GIVEN"),
        call("variable", name="OPENAI_API_KEY"),
        call("crash"),
        call("math_add", a=2, b=3),
        "done",
    ]
    results, before = [], psutil.Process().children()

    async def scenario():
        async with await MCPToolkit.from_stdio(sys.executable, [SERVER], env={"GIVEN": "yes"}) as kit:
            outcome = await Agent("bot", ScriptedModel(steps), toolkits=[kit]).run("go")
            results.extend(each for each in outcome.messages if each.role == "tool")
            with pytest.raises(ToolError, match=r"await agent\.run"):
                await asyncio.to_thread(asyncio.run, kit.get_tools()[0].call(a=1, b=1))
            raise Stopped("not wrapped in a group")

    with pytest.raises(Stopped, match="not wrapped"):
        asyncio.run(scenario())
    assert [each.is_error or each.content for each in results] == [
        "5",
        True,
        True,
        "yes",
        "unset",
        True,
        True,
    ]
    assert psutil.Process().children() == before


@pytest.mark.parametrize(
    ("config", "kind", "told"),
    [
        ({"command": "no-such-program"}, Stopped, "no-such-program did not start"),
        ({"command": "sh", "args": ["-c", "echo bad token >&2"]}, Stopped, "bad token"),
        ({"command": "sh", "args": ["-c", "cat >/dev/null"], "timeout": 0.2}, Stopped, "within 0.2 seconds"),
        ({"comand": "x"}, UsageError, "comand"),
        ({}, UsageError, "command or a url"),
        ({"command": "x", "env": {"KEY": "${NOT_SET}"}}, UsageError, "NOT_SET"),
    ],
)
def test_a_server_that_cannot_start_says_why(config, kind, told):
    with pytest.raises(kind, match=told):
        asyncio.run(MCPToolkit.from_config(config))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
def test_a_server_at_a_url(kind, path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    async def scenario():
        config = {"url": f"http://127.0.0.1:{port}/{path}", "type": kind, "tools": ["math.add"]}
        async with await MCPToolkit.from_config(config) as kit:
            (add,) = kit.get_tools()
            return await add.call(a=1, b=2)

    with subprocess.Popen([sys.executable, SERVER, str(port), kind]) as server:
        try:
            while not any(each.status == "LISTEN" for each in psutil.Process(server.pid).net_connections()):
                assert server.poll() is None
                time.sleep(0.1)
            assert asyncio.run(scenario()) == "3"
        finally:
            server.kill()


def test_records_as_other_clients_write_them(monkeypatch):
    monkeypatch.setenv("SET", "yes")
    pasted = {
        "command": "x",
        "args": ["${SET:-no}", "${UNSET:-a b}", "${UNSET:-}", "${env:SET}"],
        "autoApprove": [],
    }
    assert read_record("a", pasted | {"disabled": False}, Path()).args == ("yes", "a b", "", "yes")
    settings = Settings(mcp_servers={"on": pasted, "off": {"command": "${UNSET}", "disabled": True}})
    assert [choice.server for choice in choose(["mcp", "mcp:off"], settings)] == ["on"]
