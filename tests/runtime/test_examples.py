"""The Python in docs/agents.md runs, with a scripted server behind the real SDK."""

import ast
import asyncio
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import hive
from tests.support.server import ModelServer, Say

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")

    async def run_blocks(section, after_each):
        names = {"__name__": __name__}
        _, agents, toolkits = (ROOT / "docs/agents.md").read_text(encoding="utf-8").split("\n## ")
        text = {"Agents": agents, "Toolkits": toolkits}[section]
        for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            if waiting := eval(compile(block, section, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
                await waiting
            await after_each(names)
        return names

    def run(section, answer, after_each=lambda _: asyncio.sleep(0)):
        with ModelServer(answer) as server:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
            return asyncio.run(run_blocks(section, after_each)), server.requests

    return run


def test_the_agents_section(run_page, capsys):
    def answer(seen):
        if "transfer_to_clerk" in seen.tool_names:
            return Say(calls=[("transfer_to_clerk", {})])
        if not seen.tool_results:
            (name,) = seen.tool_names
            return Say(calls=[(name, {"item": "jar"} | ({"count": 20} if name == "order" else {}))])
        result = seen.tool_results[-1]
        return f'{{"jars": {result}}}' if "as JSON" in seen.text else f"Result: {result}"

    names, _ = run_page("Agents", answer)
    printed = capsys.readouterr().out
    assert printed.startswith("Result: 12\ncompleted ") and printed.endswith(
        "watched calls stock\nResult: 12"
    )
    assert names["buyer"].toolkits[0].placed == [("ann", "jar", 20)]


@pytest.mark.heavy
def test_the_toolkits_section(run_page, tmp_path, monkeypatch, programs):
    # The real server needs a download, so it is left to a slow test in tests/tools/test_registry.py.
    npx = tmp_path / "bin/npx"
    npx.parent.mkdir()
    npx.write_text(
        f"#!/bin/sh\nexec {shlex.join([sys.executable, str(ROOT / 'tests/support/mcp_server.py')])}\n"
    )
    npx.chmod(0o755)
    monkeypatch.setenv("PATH", f"{npx.parent}:{programs}")
    used = set()
    harmless = {
        "list_dir": {},
        "shell_exec": {"command": "echo hello"},
        "git_init": {},
        "read_notepad": {},
        "memory_set": {"key": "k", "value": "v"},
        "read_inbox": {},
        "list_agents": {},
        "list_peers": {},
        "list_sub_agents": {},
        "list_schedules": {},
        "query_world": {},
        "math_add": {"a": 1, "b": 2},
        "list_named_links": {},
        "list_tasks": {},
        "list_recent_notes": {},
        "list_alarms": {},
    }

    def answer(seen):
        wanted = [(name, harmless[name]) for name in seen.tool_names if name in harmless]
        return Say(calls=wanted) if wanted and not seen.tool_results else "Done."

    async def use_what_was_made(names):
        results = [names.pop("result")] if "result" in names else []
        if agent := names.pop("agent", None):
            used.update(type(each).__name__ for each in agent.toolkits)
            results = results or [await agent.run("Look around.")]
        for toolkit in names.pop("toolkits", ()):
            used.add(type(toolkit).__name__)
            results.append(
                await hive.Agent("ann", hive.Anthropic.lite(), toolkits=[toolkit]).run("Look around.")
            )
        for result in results:
            assert result.output == "Done." and not [each for each in result.messages if each.is_error]

    _, requests = run_page("Toolkits", answer, use_what_was_made)
    assert used == {name for name in hive.__all__ if name.endswith("Toolkit")} - {"Toolkit"}
    assert ["3"] in [seen.tool_results for seen in requests]


def test_the_toolkit_reference_matches_the_code():
    script = runpy.run_path(str(ROOT / "scripts/toolkit_reference.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["render"](page), "Run: python scripts/toolkit_reference.py"
    described = set(re.findall(r"^\| `\w+` \| `(\w+Toolkit)\b", page, re.MULTILINE))
    assert described == {name for name in hive.__all__ if name.endswith("Toolkit")} - {"Toolkit"}
