"""`hive mcp`, driven by the official client over stdio."""

import asyncio
import os
import sys
import threading
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from hive.builds.store import all_builds
from tests.support.repositories import SUB, calculator, subtraction
from tests.support.server import ModelServer
from tests.support.team import ADD, Team, asked, brief, configure, files, plan, task

FLAG_LIKE = "--no-sandbox"
TEST_SUB = "from minus import sub\n\n\ndef test_sub():\n    assert sub(3, 1) == 2\n"


def connected():
    command = StdioServerParameters(command=sys.executable, args=["-m", "hive", "mcp"], env=dict(os.environ))
    return Client(command, read_timeout_seconds=300)


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    return result.structured_content


@pytest.mark.slow  # it starts a dozen processes
def test_a_build_with_a_question_then_a_change_and_a_report(quick, hermes_home, tmp_path):
    released = threading.Event()

    def slow_question(seen):
        assert released.wait(240)
        return brief(questions=["Floats too?"])

    team = Team(architect=[slow_question, brief()])

    async def scenario():
        async with connected() as client:
            started = await call(client, "build", idea=FLAG_LIKE, out=str(tmp_path / "calc"))
            build = started["build"]
            assert started["running"]
            assert (await call(client, "status", build=build, wait_seconds=0.1))["running"]
        released.set()  # the build outlives the client and the server

        async with connected() as client:

            async def settled():
                return await call(client, "status", build=build, wait_seconds=240)

            waiting = await settled()
            assert waiting["questions"] == ["Floats too?"] and "call answer" in waiting["next"]
            await call(client, "answer", build=build, text="--yes")
            assert (await settled())["state"] == "CONFIRMING"
            await call(client, "answer", build=build, text="yes")
            done = await settled()
            assert (done["state"], done["project"]) == ("DONE", str(tmp_path / "calc"))

            team.scripts |= {
                "architect": brief("sub(a, b) returns the difference"),
                "planner": plan(task(module="minus")),
                "tester": files({"tests/test_minus.py": TEST_SUB}),
                "coder": files({"minus.py": "def sub(a, b):\n    return a - b\n"}),
            }
            request = {"request": "Subtract too: 减法", "checks": ["cat minus.py"], "budget_tokens": 1}
            await call(client, "change", build=build, yes=True, **request)
            stopped = await settled()
            assert "budget" in stopped["stopped"] and "call resume" in stopped["next"]
            await call(client, "resume", build=build, budget_tokens=500_000, hint="--help")
            done = await settled()
            assert (done["state"], done["version"], done["checks"]) == (
                "DONE",
                2,
                {"--check cat minus.py": True},
            )
            return await call(client, "report", build=build)

    with ModelServer(team) as server:
        configure(hermes_home, model={"model": "scripted", "base_url": server.url})
        report = asyncio.run(scenario())
    assert "Subtract too: 减法" in Path(report["report"]).read_text()
    assert (tmp_path / "calc/minus.py").exists()
    (made,) = all_builds()
    assert made.request.idea == FLAG_LIKE and not made.checkpoint().options.no_sandbox
    assert "--yes" in asked(server, "architect")[1].text and "--help" in asked(server, "coder")[-1].text


@pytest.mark.heavy
def test_an_agent_has_its_working_files_verified_and_asks_about_them(quick, hermes_home, tmp_path):
    project = calculator(tmp_path)

    async def scenario():
        async with connected() as client:

            async def judged(code):
                (project / "calc.py").write_text(code)
                given = {"repository": str(project), "quick": True, "env": ["MODE=exact"]}
                started = await call(client, "verify", request="Add sub(a, b).", **given)
                assert started["running"]
                return await call(client, "status", build=started["build"], wait_seconds=240)

            refuted, verified = await judged(ADD + SUB.replace("-", "+")), await judged(ADD + SUB)
            return refuted, verified, await call(client, "ask", question="Where?", repository=str(project))

    with ModelServer(subtraction(guide="At calc.py:5.")) as server:
        configure(hermes_home, model={"model": "scripted", "base_url": server.url})
        refuted, verified, answer = asyncio.run(scenario())
    assert (
        refuted["next"].startswith("REFUTED") and f"git apply {refuted['failing_tests']}" in refuted["next"]
    )
    assert verified["next"].startswith("VERIFIED") and "VERIFIED" in Path(verified["markdown"]).read_text()
    assert answer["citations"][0]["text"] == "def sub(a, b):" and not asked(server, "verifier")
    assert all_builds()[0].checkpoint().options.env == ["MODE"]


@pytest.mark.heavy
def test_the_tools_and_their_refusals():
    refusals = [
        ("status", {"build": "--help"}, "There is no build '--help'"),
        ("report", {"build": "--output=page.html"}, "There is no build"),
        ("build", {"idea": " "}, "The text is empty"),
        ("build", {"idea": "A tool.", "repository": "--yes"}, "absolute path"),
        ("verify", {"request": "Add sub.", "repository": "."}, "absolute path"),
        ("ask", {"question": "Why?", "repository": ""}, "repository"),
        ("build", {"idea": "A tool.", "env": ["not a name"]}, "not a variable's name"),
        ("answer", {"build": "x", "text": "a\0b"}, "There is no build"),
        ("answer", {"build": "", "text": "yes"}, "build"),
        ("status", {"wait_seconds": 1e9}, "wait_seconds"),
    ]

    async def scenario():
        async with connected() as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == [
                "build",
                "change",
                "verify",
                "ask",
                "status",
                "answer",
                "tell",
                "resume",
                "report",
            ]
            for name, arguments, told in refusals:
                result = await client.call_tool(name, arguments)
                assert result.is_error and told in result.content[0].text

    asyncio.run(scenario())
    assert not all_builds()
