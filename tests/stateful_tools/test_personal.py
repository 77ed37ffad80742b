"""The toolkits that keep things for one agent."""

import random
from asyncio import run
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hive import Agent
from hive.errors import UsageError
from hive.memory.store import HiveStore
from hive.models.scripted import ScriptedModel, call
from hive.runtime import ToolError
from hive.tools.knowledge import KnowledgeToolkit
from hive.tools.memory import MemoryToolkit
from hive.tools.notepad import NotepadToolkit, Preset
from hive.tools.schedule import ScheduleToolkit
from hive.tools.tasks import TaskToolkit
from hive.tools.world import WorldState, WorldToolkit


def test_an_unbound_toolkit_says_how_to_bind_it():
    with pytest.raises(UsageError, match=r"bind\(\)"):
        MemoryToolkit().memory_get("key")


def test_one_toolkit_given_to_two_agents_keeps_them_apart():
    shared = MemoryToolkit()
    Agent("ann", ScriptedModel([call("memory_set", key="k", value=7), "ok"]), toolkits=[shared]).run_sync(
        "go"
    )
    bob = Agent("bob", ScriptedModel([call("memory_get", key="k"), "ok"]), toolkits=[shared]).run_sync("go")
    assert "not found" in bob.messages[-2].content
    assert MemoryToolkit(agent_id="ann").memory_get("k") == "7"


def test_any_text_comes_back_as_it_was_stored():
    @settings(max_examples=25)
    @given(st.text(min_size=1), st.text().filter(str.strip), st.text())
    def check(agent_id, key, value):
        kit = MemoryToolkit(agent_id=agent_id)
        kit.memory_set(key, value)
        assert kit.memory_get(key) == value

    check()


def test_notepad_appends_is_readable_by_others_and_clears():
    ann, bob = NotepadToolkit(agent_id="../ann"), NotepadToolkit(agent_id="bob")
    ann.write_notepad("first")
    ann.write_notepad("half a pair \ud83d")
    assert ann.read_notepad().index("first") < ann.read_notepad().index("half a pair")
    assert bob.read_agent_notepad("../ann") == ann.read_notepad()
    bob.clear_notepad()
    assert "first" in ann.read_notepad()
    ann.clear_notepad()
    assert "empty" in ann.read_notepad()


def test_a_long_notepad_shows_its_end_and_an_oversized_entry_is_refused():
    kit = NotepadToolkit(agent_id="me")
    for letter in "xyz":
        kit.write_notepad(letter * 15_000)
    assert kit.read_notepad().startswith("(1 earlier") and kit.read_notepad().endswith("z")
    with pytest.raises(ToolError, match="limit"):
        kit.write_notepad("x" * 100_001)


def test_each_preset_reaches_the_system_message():
    presets = [
        Preset.default(),
        Preset.journal(),
        Preset.evolution(),
        Preset.tool_requests(),
        Preset.custom("Hi"),
    ]
    assert len({preset.instructions for preset in presets}) == 5
    for preset in presets:
        agent = Agent("me", ScriptedModel(), toolkits=[NotepadToolkit(preset=preset)])
        assert preset.instructions in agent.system_text()


def test_a_tasks_life(tmp_path):
    kit = TaskToolkit(db_path=tmp_path / "new" / "app.db", agent_id="me")
    run(kit.create_task("water plants", due="Friday"))
    run(kit.create_task("pay rent", "HIGH"))
    assert [task["description"] for task in run(kit.query_tasks())] == ["pay rent", "water plants"]
    assert "water" not in run(kit.list_tasks(priority="high"))
    run(kit.complete_task("task-1"))
    assert "water" in run(kit.list_tasks("done")) and "water" not in run(kit.list_tasks())
    run(kit.uncomplete_task("task-1"))
    run(kit.update_task("task-1", priority="low"))
    run(kit.delete_task("task-2"))
    assert run(kit.list_tasks("all")) == "- task-1 [low, pending, due Friday]: water plants"
    for mistake in (kit.create_task("x", "urgent"), kit.create_task(" "), kit.update_task("task-1")):
        with pytest.raises(ToolError):
            run(mistake)


def test_tasks_and_schedules_of_another_agent_are_out_of_reach():
    store = HiveStore()
    run(TaskToolkit(store, agent_id="ann").create_task("hers"))
    run(ScheduleToolkit(store, "ann").schedule_goal("hers", 3))
    tasks, schedules = TaskToolkit(store, agent_id="bob"), ScheduleToolkit(store, "bob")
    for attempt in (
        tasks.complete_task("task-1"),
        tasks.delete_task("task-1"),
        schedules.cancel_schedule("schedule-1"),
    ):
        with pytest.raises(ToolError, match="You have no"):
            run(attempt)
    assert run(tasks.query_tasks()) == []
    assert [task["agent_id"] for task in run(tasks.query_all_tasks("pending", "medium"))] == ["ann"]
    assert "every 3 cycles: hers" in run(ScheduleToolkit(store, "ann").list_schedules())


@pytest.mark.parametrize("interval", [0, -1, 10**30])
def test_a_schedule_needs_a_sane_interval(interval):
    with pytest.raises(ToolError, match="every_n_cycles"):
        run(ScheduleToolkit(HiveStore(), "me").schedule_goal("x", interval))


def test_knowledge_notes(tmp_path):
    kit = KnowledgeToolkit(memory_dir=tmp_path, agent_id="me")
    run(kit.save_note("Deploys happen on Tuesday", "ops，release"))
    run(kit.save_note("The cat is called Miso"))
    assert "Tuesday" in run(kit.search_notes("release"))
    assert "Tuesday" not in run(kit.list_recent_notes("1"))
    run(kit.update_note("note-1", content="Deploys happen on Thursday"))
    assert [(note["content"], note["tags"]) for note in kit.query_recent(5)] == [
        ("The cat is called Miso", ""),
        ("Deploys happen on Thursday", "ops, release"),
    ]
    assert kit.bound_to("other").query_recent() == []
    assert (tmp_path / "memory" / "me").is_dir()
    run(kit.delete_note("note-1"))
    assert run(kit.search_notes("deploys")) == "No notes match."
    with pytest.raises(ToolError, match="limit"):
        run(kit.search_notes("cat", "many"))


def test_a_career(tmp_path):
    world = WorldState(tmp_path)
    me = WorldToolkit(world, "me")
    with pytest.raises(ToolError, match="no job"):
        me.work()
    with pytest.raises(ToolError, match="requires coding"):
        me.apply_job("architect")
    me.learn("coding")
    with pytest.raises(ToolError, match="costs 80"):
        me.learn("coding")
    me.apply_job("Analyst")
    with pytest.raises(ToolError, match="taken by me"):
        WorldToolkit(world, "rival").apply_job("analyst")
    me.work()
    me.work()
    me.learn("coding")
    with pytest.raises(ToolError, match="Quit first"):
        me.apply_job("architect")
    me.quit_job()
    me.apply_job("architect")
    assert "Balance: 40.00. Job: architect" in me.query_world()
    assert "coding 0.50" in me.query_world("skills")
    assert "A lesson costs" in me.query_world("market")


@pytest.mark.parametrize(
    ("game", "wager", "roll", "balance"),
    [
        ("blackjack", 10, 0.47, 110),
        ("blackjack", 10, 0.48, 90),
        ("blackjack", 1e9, 0.9, 0),
        ("lottery", 1, 0.04, 299),
    ],
)
def test_gambling_pays_by_the_rules(tmp_path, game, wager, roll, balance):
    dice = random.Random()
    dice.random = lambda: roll
    world = WorldState(tmp_path, dice)
    WorldToolkit(world, "me").gamble(game, wager)
    assert world.account("me").balance == balance


@pytest.mark.parametrize("wager", [0, -5, float("nan"), float("inf")])
def test_a_wager_must_be_real_money(tmp_path, wager):
    with pytest.raises(ToolError, match="wager"):
        WorldToolkit(WorldState(tmp_path), "me").gamble("lottery", wager)


def test_concurrent_earnings_all_arrive(tmp_path):
    world = WorldState(tmp_path)
    world.apply_job("me", "researcher")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(world.work, ["me"] * 24))
    assert world.account("me").balance == 100 + 24 * 40
