import asyncio
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from hive import Agent, ScriptedModel
from hive.errors import Stopped, UsageError
from hive.models.scripted import call
from hive.settings.schema import Memory, Settings
from hive.tools.catalog import TOOLKITS
from hive.tools.registry import ToolContext, check_tools, open_tools
from hive.workspace.sandbox import UNCONFINED, Policy, find_sandbox
from tests.support.site import site

SERVER = Path(__file__).parents[1] / "support/mcp_server.py"
OWN = """
from hive import Toolkit, tool

class Where(Toolkit):
    instructions = "Ask first."

    def __init__(self, workspace):
        self.folder = workspace

    @tool()
    def where(self):
        "Name the folder."
        return f"{self.agent_id} in {self.folder.name}"
"""


@pytest.fixture
def context(tmp_path):
    workspace = tmp_path / "work"
    workspace.mkdir()
    return ToolContext(
        workspace=workspace,
        state_dir=tmp_path / "state",
        agent_id="coder-T1",
        settings=Settings(),
        model=None,
        sandbox=UNCONFINED,
        policy=Policy(writable=(workspace,)),
        env={"PATH": os.environ["PATH"]},
        may_write=lambda path: "Not yours." if path == "tests.py" else None,
    )


def results(names, context, steps):
    """Run a Coder, and return every tool result that passed its runner, in the order they ended."""
    seen = []

    async def runner(tool_call, run):
        seen.append(result := await run())
        return result

    async def scenario():
        model = ScriptedModel([*steps, "done"])
        async with open_tools(names, replace(context, model=model, tool_runner=runner)) as tools:
            await Agent("coder", model, tools=tools, max_steps=50, tool_runner=runner).run("go")
        model.assert_exhausted()

    asyncio.run(scenario())
    return [each.content for each in seen]


def confined(context, **servers):
    sandbox = find_sandbox() or pytest.skip("no sandbox on this machine")
    return replace(context, sandbox=sandbox, settings=Settings(mcp_servers=servers))


@pytest.mark.parametrize(
    ("names", "told"),
    [
        (["flie"], "Did you mean file"),
        (["git_diff"], "Did you mean git.git_diff"),
        (["file.delete_everything"], "no toolkit or tool"),
        (["mcp:nope"], "mcp_servers"),
        (["mcp"], "mcp_servers"),
        (["a2a", "delegation"], "a2a and delegation both have a tool named list_agents"),
        (["missing.py:Kit"], "FileNotFoundError"),
        (["json:JSONDecoder"], "subclass of hive.Toolkit"),
    ],
)
def test_a_bad_list_is_refused_beforehand(names, told):
    with pytest.raises(UsageError, match=told):
        check_tools(names, Settings())


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    with pytest.raises(UsageError, match=r"install.*\[web\]"):
        check_tools(["web"], Settings())


@pytest.mark.parametrize("toolkit", ["clipboard", "knowledge", "links"])
def test_toolkits_with_notes_need_the_chosen_backend_beforehand(monkeypatch, toolkit):
    monkeypatch.setitem(sys.modules, "chromadb", None)
    with pytest.raises(UsageError, match=r"\[memory\]"):
        check_tools([toolkit], Settings(memory=Memory(backend="chroma")))


def test_toolkits_without_notes_do_not_need_the_chosen_backend(monkeypatch, context):
    monkeypatch.setattr("hive.memory.semantic.available", lambda: False)
    context = replace(context, settings=Settings(memory=Memory(backend="chroma")))
    [result] = results(["notepad"], context, [call("write_notepad", content="Hello")])
    assert "Written" in str(result)


def test_single_tools_and_the_users_own_toolkit(context, hermes_home):
    (hermes_home / "hive").mkdir(parents=True)
    (hermes_home / "hive/mine.py").write_text(OWN)

    async def scenario():
        async with open_tools(
            ["git.git_log", "Shell", "git.git_diff", "shell", "mine.py:Where"], context
        ) as tools:
            assert [each.name for each in tools] == ["git_diff", "git_log", "shell_exec", "where"]
            assert tools[-1].description == "Name the folder. Ask first."
            assert await tools[-1].call() == "coder-T1 in work"

    asyncio.run(scenario())
    assert not context.state_dir.exists()


def test_the_stateful_toolkits_work_together_and_stay_in_the_state_folder(context, hermes_home):
    names = [*(name for name in TOOLKITS if name not in ("mcp", "delegation")), "delegation.delegate_task"]
    results(["a2a"], replace(context, agent_id="coder-T2"), [])
    written = [
        call("write_notepad", content="wax"),
        call("memory_set", key="k", value="wax"),
        call("create_task", description="wax"),
        call("save_note", content="wax"),
        call("save_named_link", name="wax", url="https://wax.test"),
        call("set_alarm", description="wax", hours=1),
        call("apply_job", job_id="analyst"),
        call("send_message", target_agent="coder-T2", message="wax"),
        call("send_request", to_agent="coder-T2", subject="wax", body="?"),
    ]
    assert not [each for each in results(names, context, written) if each.startswith("Error")]
    reads = [call(name) for name in ("read_notepad", "list_tasks", "list_named_links", "list_alarms")]
    found = results(names, context, [*reads, call("memory_get", key="k"), call("search_notes", query="wax")])
    found += results(names, replace(context, agent_id="coder-T2"), [call("read_inbox"), call("check_inbox")])
    assert ["wax" in each for each in found] == [True] * 8
    assert not hermes_home.exists() and not list(context.workspace.iterdir())


def test_a_schedule_comes_due_after_so_many_calls(context):
    steps = [call("schedule_goal", objective="run the tests", every_n_cycles=2), *[call("list_dir")] * 4]
    due = ["due now: run the tests" in each for each in results(["file", "schedule"], context, steps)]
    assert due == [False, False, True, False, True]


@pytest.mark.parametrize(
    ("toolkit", "start"),
    [
        ("delegation", call("delegate_task", agent_name="helper", task="write")),
        ("sub_agents", call("spawn_sub_agent", name="kid", role="writer", task="write")),
    ],
)
def test_other_agents_share_the_runner_the_ownership_and_the_budget(context, toolkit, start):
    writes = [call("file_write", path=path, content="x") for path in ("tests.py", "app.py")]
    refused, written, report = results(["file", toolkit], context, [start, *writes, "wrote it"])
    assert (refused, written) == ("Error: Not yours.", "Wrote 1 bytes to app.py.") and "wrote it" in report
    with pytest.raises(Stopped, match="budget"):
        results(["file", toolkit], context, [start, Stopped("The budget is spent.")])


def test_sub_agents_go_two_deep(context):
    spawns = [call("spawn_sub_agent", name=name, role="r", task="t") for name in "abc"]
    assert "maximum depth" in results(["sub_agents"], context, [*spawns, "b ends", "a ends"])[0]


@pytest.mark.parametrize("network", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_mcp_server_runs_in_the_sandbox_and_ends_with_the_block(context, tmp_path, network):
    (tmp_path / "secret").write_text("key")
    (context.workspace / "open").write_text("hello")
    record = {"command": sys.executable, "args": [str(SERVER)], "readable": [str(SERVER)], "prefix": "s_"}
    steps = [call("s_read", path="open"), call("s_read", path=str(tmp_path / "secret"))]
    before = psutil.Process().children()
    with site({}) as server:
        steps.append(call("s_knock", port=server.server_port))
        context = confined(context, small={**record, "network": network})
        inside, outside, answered = results(["mcp:small"], context, steps)
    assert answered == str(network).lower()
    assert inside == "hello" and outside.startswith("Error")
    assert psutil.Process().children() == before


def test_a_confined_server_that_cannot_start_stops_the_build_with_its_words(context):
    with pytest.raises(Stopped, match="nowhere"):
        results(["mcp"], confined(context, lost={"command": "true", "cwd": "nowhere"}), [])
    with pytest.raises(Stopped, match=r"no-such-program: .*not found"):
        results(["mcp"], confined(context, broken={"command": "no-such-program"}), [])


@pytest.mark.slow
def test_the_reference_filesystem_server(context, tmp_path):
    npm = shutil.which("npm") or pytest.skip("needs npm")
    install = [npm, "install", "--ignore-scripts", "--prefix", tmp_path / "npm"]
    subprocess.run([*install, "@modelcontextprotocol/server-filesystem"], check=True)
    record = {
        "command": str(tmp_path / "npm/node_modules/.bin/mcp-server-filesystem"),
        "args": ["${workspace}"],
    }
    path = str(context.workspace / "note.txt")
    steps = [call("write_file", path=path, content="蜜蜂"), call("read_text_file", path=path)]
    assert results(["file", "mcp:files"], confined(context, files=record), steps)[-1] == "蜜蜂"
    assert Path(path).read_text() == "蜜蜂"
