"""Reads the interface of whichever HIVE is imported: the release's when recording, today's in tests."""

import asyncio
import os
import sys

import click
from mcp import Client, StdioServerParameters

from hive import (
    A2AToolkit,
    AlarmToolkit,
    CommsToolkit,
    HiveStore,
    KnowledgeToolkit,
    LinkToolkit,
    MemoryToolkit,
    NotepadToolkit,
    ScheduleToolkit,
    SemanticMemory,
    TaskToolkit,
)
from hive.cli.root import cli
from hive.tools.a2a.toolkit import A2AStore
from tests.released.scenario import (
    CHECK,
    asking,
    changing,
    idea,
    module,
    repository,
    serving,
    team,
)
from tests.support.team import PASS, ByTask, brief, files, flags, hive, modules, plan, task

# Objects whose keys are data. A log's `data` is the audit trail's own record, which the stored builds pin.
_OPAQUE = ("checks", "events[].data", "sources", "uncovered")


def commands(command=cli, name="hive", parent=None):
    context = click.Context(command, parent, **command.context_settings)
    found = {name: {"arguments": [], "flags": {}}}
    # Not from get_params, which keeps the help option of whichever context asked first.
    for parameter in (*command.params, click.Option(context.help_option_names, is_flag=True)):
        if isinstance(parameter, click.Argument):
            found[name]["arguments"].append(_takes(parameter))
        else:
            found[name]["flags"] |= dict.fromkeys(
                parameter.opts + parameter.secondary_opts, _takes(parameter)
            )
    for each in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= commands(command.get_command(context, each), f"{name} {each}", context)
    return found


def _takes(parameter):
    """Abilities, so that one more is no break."""
    abilities = {
        "switch" if getattr(parameter, "is_flag", False) else "value": True,
        "optional": not parameter.required,
        "many": parameter.multiple or parameter.nargs == -1,
    }
    choices = [f"={choice}" for choice in getattr(parameter.type, "choices", ())]
    return " ".join([name for name in abilities if abilities[name]] + choices)


def mcp_tools():
    async def listed():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "hive", "mcp"], env=dict(os.environ)
        )
        async with Client(server, read_timeout_seconds=120) as client:
            return (await client.list_tools()).tools

    def takes(name, schema):
        kinds = [
            each["type"] for each in schema["properties"][name].get("anyOf", [schema["properties"][name]])
        ]
        return " ".join(kinds + ([] if name in schema.get("required", ()) else ["optional"]))

    return {
        tool.name: {name: takes(name, tool.input_schema) for name in tool.input_schema["properties"]}
        for tool in asyncio.run(listed())
    }


def keys(value, path=""):
    """Every nested key, as in `tasks[].title`."""
    if isinstance(value, list):
        return {key for each in value for key in keys(each, f"{path}[]")}
    if not isinstance(value, dict) or path.endswith(_OPAQUE):
        return set()
    paths = {f"{path}.{key}".lstrip("."): each for key, each in value.items()}
    return set(paths).union(*(keys(each, inner) for inner, each in paths.items()))


def toolkits(home, agent="writer"):
    """Each toolkit that keeps something, on this home's files."""
    folder = home / "hive"
    store, memory = HiveStore(folder / "hive.db"), SemanticMemory(folder, agent)
    kits = [
        A2AToolkit(A2AStore(folder), store),
        AlarmToolkit(store),
        CommsToolkit(),
        KnowledgeToolkit(memory),
        LinkToolkit(memory),
        MemoryToolkit(),
        NotepadToolkit(),
        ScheduleToolkit(store),
        TaskToolkit(store),
    ]
    for kit in kits:
        kit.bind(agent)
    tools = {tool.name: tool for kit in kits for tool in kit.get_tools()}
    return lambda tool, /, **arguments: asyncio.run(tools[tool].call(**arguments))


def tour(folder):
    """Use every prompt and every --json, in a home that has agents. Returns the keys, and the requests."""
    printed, requests = {}, []

    def show(command, *arguments, status=(0,)):
        ran = hive(*command.split(), *arguments, "--json")
        assert ran.status in status, ran.output
        printed.setdefault(command, set()).update(keys(ran.json))

    def run(command, *arguments, by, status=0):
        with serving(by) as server:
            show(command, *arguments, *flags(server), status=(status,))
        requests.extend(server.requests)
        show("status")

    # A reply that is no JSON, a question, and a test that stays red until it is disputed and rewritten.
    run("build", idea("tour"), by=team("tour", architect=["Hello.", asking("tour")]), status=3)
    show("replay")
    wrong_test = "from mA import value\n\n\ndef test_A():\n    assert value() == 'Z'\n"
    ruling = {"rulings": [{"test": "test_A", "reason": "A is not Z.", "ruling": "rewrite"}]}
    disputing = team(
        "tour",
        architect=brief("Modules know their letters", name="tour", assumptions=["Latin letters"]),
        tester=[files({"tests/test_mA.py": wrong_test}), modules()["tester"]],
        coder=[module("A", "wrong"), module("A")],
        reviewer=[ruling, PASS],
    )
    run("resume", "--answer", "Capitals.", "--hint", "Be brief.", "--yes", by=disputing)

    # A bug that no test notices.
    lax = changing("tour", "E")
    lax.scripts["coder"] = files({"mE.py": "def value(n=1):\n    return 'E'\n"})
    run("change", "Add E.", "--yes", "--thorough", by=lax)
    for command in ("report", "rollback", "history", "log"):
        show(command)

    # An objection, then a second plan that fails too.
    def verdict(word, letter):
        return {
            "verdict": word,
            "issues": [{"file": f"m{letter}.py", "requirement": 1, "message": "Needless."}],
        }

    first = modules(A="", B="A", C="B")["planner"] | {"run": {"command": "true"}}
    rejecting = team(
        "theirs",
        planner=[first, plan(task("TD", "mD"))],
        coder=ByTask(
            TA=[module("A"), module("A").replace("def", "# A.\ndef")], TB=module("B"), TD=module("D")
        ),
        reviewer=ByTask(TA=[verdict("minor", "A"), PASS], TB=verdict("fatal", "B"), TD=verdict("fatal", "D")),
    )
    theirs = repository(folder / "theirs")
    run("build", idea("theirs"), "--in", theirs, "--check", CHECK, "--yes", by=rejecting, status=1)
    show("report")

    for command in ("list", "tools", "agents list", "memory list"):
        show(command)
    show("agents show", "writer")
    show("memory search", "letter")
    show("skills list", "--all")
    show("doctor", "--offline", status=(0, 1))
    return {command: sorted(found) for command, found in sorted(printed.items())}, requests
