"""Builds, agents and memories that the release wrote, in the hands of today's code."""

import asyncio
import re
from collections import Counter
from pathlib import Path

import pytest

from hive import HiveStore, SemanticMemory
from tests.released.scenario import changing, serving, small_team, team, with_tools
from tests.released.stored import missing, unpack
from tests.released.surface import toolkits
from tests.support.server import Say
from tests.support.team import flags, git, hive

STATES = {
    "done": "DONE",
    "stopped": "EXECUTING",
    "failed": "FAILED",
    "rolled-back": "DONE",
    "in-stopped": "EXECUTING",
    "in-done": "DONE",
    "waiting": "CONFIRMING",
    "small": "EXECUTING",
    "queued": "IDLE",
}
TASK_A = ["tester TA", "coder TA", "reviewer TA"]
# What each still has to ask for, and the modules that it has in the end.
TO_FINISH = {
    "done": ([], "mA"),
    "stopped": (["coder TB", "reviewer TB"], "mA mB"),
    "failed": (["planner", *TASK_A], "mA"),
    "rolled-back": ([], "mA"),
    "in-stopped": (["coder TB", "reviewer TB"], "mA mB mOld"),
    "in-done": ([], "mA mOld"),
    "waiting": (["architect", "planner", *TASK_A], "mA"),
    "small": (["coder T1", "reviewer T1"], "letter"),
    "queued": (["architect", "planner", *TASK_A], "mA"),
}
CHINESE = re.compile(r"[一-鿿]")


def each_build(always):
    """Gates cost a second or two a build, so the others run with -m heavy."""
    return [pytest.param(name, marks=() if name in always else pytest.mark.heavy) for name in STATES]


def sound(*arguments):
    """HIVE mends a damaged record and goes on, which would hide a format that it no longer reads."""
    ran = hive(*arguments)
    assert ran.status == 0, ran.output
    assert not re.search("damaged|checksum|(is|was) skipped", ran.output), ran.output
    return ran


def asked(server):
    return [f"{seen.role} {seen.task or ''}".strip() for seen in server.requests]


def modules_in(ran):
    names = git(ran.project, "ls-tree", "--name-only", ran.json["branch"] or "HEAD").split()
    return " ".join(name.removesuffix(".py") for name in names if name.endswith(".py"))


def test_every_build_is_listed(released):
    shown = released()
    listed = sound("list", "--json").json

    assert not missing(shown["list"], listed)
    assert [each["state"] for each in listed["builds"]] == list(STATES.values())
    assert [line.split()[1] for line in sound("list").stdout.splitlines()] == list(STATES.values())


@pytest.mark.parametrize("name", STATES)
def test_a_build_is_shown_as_the_release_showed_it(released, name):
    then = released([name])["builds"][name]
    build = then["status"]["build"]
    then["status"].pop("daemon")  # the queue is the whole home's

    for command in ("status", "history", "report"):
        assert not missing(then[command], sound(command, build, "--json").json), command
    assert build in Path(then["report"]["report"]).read_text()
    assert len(sound("log", build, "--json").json["events"]) == then["events"]
    assert build in sound("status", build).stdout
    assert len(sound("history", build).stdout.splitlines()) == len(then["history"]["versions"])
    assert len(sound("log", build, "--full").stdout.splitlines()) > then["events"]


@pytest.mark.parametrize("name", each_build(always=("stopped", "in-done")))
def test_a_build_is_replayed_with_no_difference(released, name):
    then = released([name])["builds"][name]["replay"]
    assert not missing(then | {"difference": ""}, sound("replay", then["build"], "--json").json)


@pytest.mark.parametrize(
    "name", each_build(always=("done", "stopped", "failed", "rolled-back", "in-stopped"))
)
def test_a_build_is_finished_without_buying_a_reply_again_and_then_changed(released, name):
    then = released([name])["builds"][name]["status"]
    build, (roles, modules) = then["build"], TO_FINISH[name]
    stored = {path: path.read_bytes() for path in Path(then["workspace"]).glob("audit/*.json")}
    scripts = {"coder": with_tools(Say("It is written."))} if name.endswith("stopped") else {}
    answer = ["--answer", "Capitals."] if name == "waiting" else []

    with serving(small_team() if name == "small" else team(name, **scripts), name == "small") as server:
        resumed = sound("resume", build, "--yes", *answer, *flags(server))

    assert (resumed.json["state"], asked(server), modules_in(resumed)) == ("DONE", roles, modules)
    if scripts:
        assert len(server.requests[0].tool_results) == len(resumed.events("tool")) == 2
    assert [path.name for path in stored if not path.exists() or path.read_bytes() != stored[path]] == []
    # A baseline's key ends in a hash, and one that changed would have it measured again.
    gates = Counter(re.sub(r"baseline\.\w+", "baseline", each["key"]) for each in resumed.events("gate"))
    assert [key for key in gates if gates[key] > 1] == []

    with serving(changing(name, "E")) as server:
        changed = sound("change", "Add E.", "--build", build, "--yes", *flags(server))

    assert (changed.json["state"], changed.json["version"]) == ("DONE", resumed.json["version"] + 1)
    assert asked(server) == ["architect", "planner", "tester TE", "coder TE", "reviewer TE", "verifier"]
    assert modules_in(changed).split() == sorted([*modules.split(), "mE"])
    assert not git(changed.project, "status", "--porcelain")
    if name.startswith("in-"):
        assert git(changed.project, "log", "--format=%s", "HEAD") == "Start"
    sound("log", build)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["stopped", "in-stopped"])
def test_a_build_is_finished_and_changed_with_the_shipped_settings(installs, tmp_path, name):
    """The light runner is a stack of the user's own, which hides any change to how tests are run by default."""
    unpack(tmp_path, [name])
    with serving(team(name, coder=with_tools(Say("It is written.")))) as server:
        resumed = sound("resume", name, *flags(server))
    assert (asked(server), modules_in(resumed)) == TO_FINISH[name]

    with serving(changing(name, "E")) as server:
        assert "mE" in modules_in(sound("change", "Add E.", "--build", name, "--yes", *flags(server)))


def test_a_rollback_can_be_undone(released):
    released(["rolled-back"])
    assert modules_in(sound("rollback", 2, "--json")) == "mA mD"


def test_they_open_in_chinese_with_their_messages_as_stored(released):
    builds = released()["builds"]
    logs = {name: sound("log", each["status"]["build"]).stdout for name, each in builds.items()}
    sound("lang", "zh")
    for name, each in builds.items():
        now = {command: sound(command, each["status"]["build"]).stdout for command in each["zh"]}
        assert all(map(CHINESE.search, now.values()))
        assert len(now["log"].splitlines()) == len(logs[name].splitlines())


def test_agents_keep_their_goals_schedules_and_queue(released, hermes_home):
    shown = released(["queued"])
    for agent in ("writer", "editor"):
        assert not missing(shown[f"agents show {agent}"], sound("agents", "show", agent, "--json").json)
    assert not missing(
        shown["builds"]["queued"]["status"]["daemon"], sound("status", "--json").json["daemon"]
    )

    sound("agents", "tell", "writer", "Publish the notes.")
    goals = asyncio.run(HiveStore(hermes_home / "hive/hive.db").goals.recent("writer"))
    assert {(goal.objective, goal.status) for goal in goals} == {
        ("Say hello.", "completed"),
        ("Draft the notes.", "pending"),
        ("Publish the notes.", "pending"),
    }


def test_toolkits_find_what_they_stored(released, hermes_home):
    released([])
    writer = toolkits(hermes_home)

    assert "Order wax" in writer("list_tasks", priority="high")
    assert "Paint the hives" not in writer("list_tasks")
    assert "Paint the hives" in writer("list_tasks", status="done")
    assert "task-3" in writer("create_task", description="Buy frames")
    assert "Open the hives" in writer("list_alarms")
    assert "Tidy the notes." in writer("list_schedules")
    assert "Shorter" in writer("check_inbox")
    assert "Cut the second paragraph." in writer("read_message", message_id="msg-1")
    assert "Lunch at noon." in writer("read_inbox")
    assert "amber" in writer("memory_get", key="colour")
    assert "The notes are half done." in writer("read_notepad")
    assert "https://example.com/docs" in writer("get_named_link", name="docs")
    assert "蜂蜜 keeps for years." in writer("search_notes", query="honey")


def test_semantic_memory_is_whole(released, hermes_home):
    released([])
    memory = SemanticMemory(hermes_home / "hive", "writer")

    assert memory.count() == 2
    assert asyncio.run(memory.search("shade", 1))[0].thought == "Bees need shade in July."


def test_lessons_and_skills_are_whole_and_reach_a_new_build(released):
    shown = released([])
    lessons = sound("memory", "list", "--json").json

    assert {lesson["domain"] for lesson in lessons} == {"projects", "fixes", "preferences"}
    assert not missing(shown["memory list"], lessons)
    assert not missing(shown["skills list --all"], sound("skills", "list", "--all", "--json").json)
    assert "Capital letters only." in sound("memory", "search", "capital", "letters").stdout
    with serving(team("again")) as server:
        hive("build", "Modules that each know their letter.", *flags(server))
    assert "Recipe done:" in server.requests[0].text
    assert "An earlier, related project" in server.requests[0].text
