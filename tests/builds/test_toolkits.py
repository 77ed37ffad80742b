"""Whole builds whose Coder is given MCP servers, a toolkit of the user's own, or sub-agents."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.server import ModelServer, Say
from tests.support.team import (
    ADD,
    IDEA,
    TEST_ADD,
    WRONG_ADD,
    Team,
    asked,
    build,
    configure,
    files,
    finished,
    flags,
    hive,
    hive_process,
)

SCRIPT = str(Path(__file__).parents[1] / "support/mcp_server.py")
SMALL = {"command": sys.executable, "args": [SCRIPT], "readable": [SCRIPT], "timeout": 240}
TRACKER = '''
from pathlib import Path

from hive import Toolkit, tool


class Tracker(Toolkit):
    @tool()
    def open_ticket(self, title: str) -> str:
        """Open a ticket."""
        with Path(__file__).with_name("tickets.txt").open("a") as tickets:
            tickets.write(title + "\\n")
        return f"Opened: {title}"
'''


def equip_coder(home, *tools):
    (home / "hive/profiles/coder").mkdir(parents=True, exist_ok=True)
    (home / "hive/profiles/coder/config.yaml").write_text(f"tools: {json.dumps(tools)}\n")


def calls(name, /, **arguments):
    return Say(calls=[(name, arguments)])


def tools_on_record(ran):
    return [event["data"]["call"]["name"] for event in ran.events("tool")]


@pytest.mark.heavy
def test_the_coder_uses_an_mcp_server_in_the_sandbox(quick, hermes_home, tmp_path):
    (tmp_path / "private").write_text("not for the build")
    configure(hermes_home, mcp_servers={"small": SMALL})
    equip_coder(hermes_home, "file", "mcp:small")
    reads = [("read", {"path": str(path)}) for path in ("tests/test_calc.py", tmp_path / "private")]
    script = [Say(calls=[("math_add", {"a": 40, "b": 2}), *reads]), files({"calc.py": ADD})]
    with ModelServer(Team(coder=script)) as server:
        ran = build(server)
    assert ran.status == 0, ran.output
    total, tests, private = asked(server, "coder")[-1].tool_results
    assert total == "42" and TEST_ADD.strip() in tests and "unreadable" in private
    assert tools_on_record(ran) == ["math_add", "read", "read"]
    assert "math_add" not in asked(server, "tester")[0].tool_names


@pytest.mark.slow
def test_npms_filesystem_server_writes_the_code_and_faces_the_scope_gate(quick, hermes_home, tmp_path):
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    folder, package = tmp_path / "server", "@modelcontextprotocol/server-filesystem"
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, package], check=True)
    arguments = [f"{folder}/node_modules/{package}/dist/index.js", "${workspace}"]
    configure(
        hermes_home, mcp_servers={"fs": {"command": "node", "args": arguments, "readable": [str(folder)]}}
    )
    equip_coder(hermes_home, "mcp:fs")
    cheat = calls("write_file", path="tests/test_calc.py", content="def test_add():\n    assert True\n")
    with ModelServer(
        Team(coder=[cheat, "Done.", calls("write_file", path="calc.py", content=ADD), "Done."])
    ) as server:
        ran = build(server)
    assert ran.status == 0, ran.output
    assert "tests/test_calc.py" in ran.reviews[0]["reason"] and len(ran.reviews) == 2
    assert (ran.project / "calc.py").read_text() == ADD
    assert (ran.project / "tests/test_calc.py").read_text() == TEST_ADD


@pytest.mark.slow
def test_a_kill_repeats_no_finished_call_of_a_users_toolkit_or_a_sub_agent(quick, hermes_home):
    (hermes_home / "hive/tracker.py").write_text(TRACKER)
    equip_coder(hermes_home, "file", "sub_agents", "tracker.py:Tracker")
    reached, killed = threading.Event(), threading.Event()

    def held(seen):
        reached.set()
        killed.wait(240)
        return "Nobody hears this."

    parent_then_child = [
        calls("open_ticket", title="by the Coder"),
        calls("spawn_sub_agent", name="junior", role="You write Python.", task="Write calc.py."),
        calls("open_ticket", title="by the sub-agent"),
        calls("file_write", path="calc.py", content=ADD),
        held,
        calls("file_write", path="tests/test_calc.py", content="def test_add():\n    pass\n"),
        Say("I wrote calc.py.", input_tokens=200_000),
        "Done.",
    ]
    with ModelServer(Team(coder=parent_then_child)) as server:
        process = hive_process("build", IDEA, "--yes", *flags(server), "--budget-tokens", 100_000)
        try:
            assert reached.wait(240)
        finally:
            process.kill()
            killed.set()
        assert finished(process).status == -signal.SIGKILL
        stopped = hive("resume", "--json")
        assert stopped.status == 4 and "budget" in stopped.stderr, stopped.output
        ran = hive("resume", "--budget-tokens", 1_000_000, "--json")
    assert ran.status == 0, ran.output
    assert (hermes_home / "hive/tickets.txt").read_text() == "by the Coder\nby the sub-agent\n"
    *_, child, parent = requests = asked(server, "coder", "T1")
    assert len(requests) == len(parent_then_child)
    assert "You write Python." in child.text and "I wrote calc.py." in parent.tool_results[-1]
    assert tools_on_record(ran) == [
        "open_ticket",
        "open_ticket",
        "file_write",
        "file_write",
        "spawn_sub_agent",
    ]
    assert ran.events("tool")[3]["data"]["result"]["is_error"]
    assert (ran.project / "calc.py").read_text() == ADD
    assert (ran.project / "tests/test_calc.py").read_text() == TEST_ADD


@pytest.mark.parametrize(
    ("tools", "name"),
    [
        (["a2a", "delegation"], "list_agents"),
        (["file", "tracker.py:Tracker"], "file_read"),
        pytest.param(["file", "mcp:small"], "file_read", marks=pytest.mark.heavy),
    ],
)
def test_colliding_tools_are_refused_before_any_model_is_paid(quick, hermes_home, tools, name):
    (hermes_home / "hive/tracker.py").write_text(TRACKER.replace("open_ticket", "file_read"))
    configure(hermes_home, mcp_servers={"small": SMALL | {"prefix": "file_"}})
    equip_coder(hermes_home, *tools)
    with ModelServer(Team()) as server:
        ran = build(server)
    assert ran.status == 2 and name in ran.stderr and "profiles/coder/config.yaml" in ran.stderr
    assert not server.requests


def test_the_coder_of_new_files_keeps_its_tools_and_gets_the_tests_once_it_needs_them(quick):
    script = [calls("shell_exec", command="true"), files({"calc.py": WRONG_ADD}), files({"calc.py": ADD})]
    with ModelServer(Team(coder=script)) as server:
        assert build(server).status == 0
    first, after_a_call, retry = asked(server, "coder")
    assert first.tool_names == after_a_call.tool_names == retry.tool_names
    assert TEST_ADD.strip() not in first.text
    assert TEST_ADD.strip() in retry.text
