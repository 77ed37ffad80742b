import asyncio
import subprocess
import sys
import threading
from typing import Literal

import pytest

from hive import Agent, RunContext, ScriptedModel, Tool, ToolError, Toolkit, collect_tools, tool
from hive.errors import UsageError
from hive.runtime import ToolkitAlreadyBoundError


@tool()
def book(title: str, ctx: RunContext, seats: int = 1, kind: Literal["a", "b"] = "a"):
    """Book seats.

    Args:
        title: Which
            film.
    """
    return {"title": title, "seats": seats}


class Counter(Toolkit):
    @tool(name="whoami", description="Say who.")
    def identify(self):
        return self.agent_id

    def not_a_tool(self):
        pass


def test_the_schema_is_compact_and_hides_the_context():
    (made,) = collect_tools(book)
    assert made.to_schema().description == "Book seats."
    assert made.parameters == {
        "type": "object",
        "properties": {
            "title": {"type": "string", "description": "Which film."},
            "seats": {"type": "integer", "default": 1},
            "kind": {"type": "string", "enum": ["a", "b"], "default": "a"},
        },
        "required": ["title"],
    }


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ({"title": 1984, "seats": "2"}, '{"title":"1984","seats":2}'),
        ({"title": "霸王别姬", "seats": None}, '{"title":"霸王别姬","seats":1}'),
    ],
)
def test_arguments_whose_meaning_is_plain_are_converted(arguments, result):
    assert asyncio.run(collect_tools(book)[0].call(**arguments)) == result


@pytest.mark.parametrize(
    "mistake", [{"seats": "many"}, {"kind": "c"}, {"row": 1}, {"ctx": 1}, {"title": None}]
)
def test_a_wrong_argument_is_named(mistake):
    with pytest.raises(ToolError, match=f"Invalid arguments. {next(iter(mistake))}: "):
        asyncio.run(collect_tools(book)[0].call(**{"title": "x", **mistake}))


def test_a_tool_with_its_own_schema_is_checked_against_it():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    double = Tool("double", "", schema, lambda n: n * 2)
    assert asyncio.run(double.call(n=2)) == "4"
    with pytest.raises(ToolError, match="not of type"):
        asyncio.run(double.call(n="2"))


def test_a_blocking_tool_runs_off_the_loop():
    def where():
        return threading.current_thread() is threading.main_thread()

    assert asyncio.run(collect_tools(where)[0].call()) == "false"


def test_mistakes_in_declaring_a_tool_say_what_to_do():
    def spread(*words):
        pass

    with pytest.raises(UsageError, match="parentheses"):
        tool(spread)
    with pytest.raises(UsageError, match=r"\*words"):
        collect_tools(spread)
    with pytest.raises(UsageError, match="cannot name a tool"):
        collect_tools(lambda: None)


def test_a_collision_names_both_owners():
    class Other(Counter):
        pass

    with pytest.raises(UsageError, match="Counter and Other both have a tool named whoami"):
        Agent("a", ScriptedModel(), toolkits=[Counter(), Other()])


def test_a_toolkit_that_is_bound_elsewhere_is_copied():
    kit = Counter()
    agents = [Agent(name, ScriptedModel(), toolkits=[kit]) for name in ("ann", "bob")]
    assert [asyncio.run(agent.get_tools()[0].call()) for agent in agents] == ["ann", "bob"]
    with pytest.raises(ToolkitAlreadyBoundError, match="ann"):
        kit.bind("bob")
    kit.rebind("bob")
    assert kit.identify() == "bob"


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import hive", "asyncio msgspec click hive.runtime"),
        ("from hive.runtime import Agent, ShellToolkit, WebToolkit", "pydantic openai anthropic httpx2 mcp"),
    ],
)
def test_imports_stay_light(statement, unwanted):
    code = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(unwanted.split()) & set(loaded.split())
