from asyncio import run
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from governance.vector_index import available
from hive.errors import UsageError
from hive.memory.folders import memory_folder
from hive.memory.semantic import SemanticMemory


@pytest.fixture
def memory(tmp_path):
    return SemanticMemory(tmp_path, "me")


def test_search_finds_text_and_tags_in_english_and_chinese(memory):
    bread = run(memory.store("Sourdough needs a long, cold proof", {"tags": "baking"}))
    database = run(memory.store("数据库连接池的大小应该是十"))
    link = run(memory.store("Sourdough starter guide", {"type": "link"}))

    def found(query, **options):
        return [note.memory_id for note in run(memory.search(query, **options))]

    assert found("cold sourdough") == [bread, link]
    assert found("cold sourdough", top_k=1, where={"type": "link"}) == [link]
    assert found("baking") == [bread]
    assert found("连接池") == [database]
    assert found("astronomy") == []


def test_update_keeps_the_id_the_time_and_other_metadata(memory):
    note_id = run(memory.store("old", {"tags": "a", "type": "note"}))
    before = run(memory.recall(note_id))
    assert run(memory.update(note_id, "new", {"tags": "b"}))
    after = run(memory.recall(note_id))
    assert (after.thought, after.metadata) == ("new", {"tags": "b", "type": "note"})
    assert after.created_at == before.created_at
    assert run(memory.forget(note_id))
    assert not run(memory.forget(note_id))
    assert not run(memory.update(note_id, "again"))
    assert run(memory.store("next")) != note_id
    assert memory.count() == 1


@given(st.text(), st.text())
@example("..", "../..")
@example("Coder", "coder")
@example("x" * 500, "x" * 501)
@example("a\ud800", "a\x00")
def test_every_agent_id_has_a_folder_of_its_own_inside_the_hive(one, other):
    folder = memory_folder("/hive", one)
    assert folder.resolve().parent == Path("/hive/memory")
    assert len(folder.name.encode()) < 100
    assert (folder.name.lower() == memory_folder("/hive", other).name.lower()) == (one == other)


@pytest.mark.skipif(available(), reason="the memory extra is installed")
def test_chroma_without_its_extra_names_the_install_command(tmp_path):
    with pytest.raises(UsageError, match=r"install.*\[memory\]"):
        SemanticMemory(tmp_path, "me", "chroma")


@pytest.mark.slow
@pytest.mark.skipif(not available(), reason="needs the memory extra")
def test_chroma_searches_by_meaning_and_follows_changes(tmp_path):
    memory = SemanticMemory(tmp_path, "me", "chroma")
    car = run(memory.store("The automobile needs new tyres"))
    run(memory.store("Bake the loaf for forty minutes"))
    assert run(memory.search("car repair", 1))[0].memory_id == car
    assert run(SemanticMemory(tmp_path, "me").search("car repair")) == []
    run(memory.forget(car))
    assert car not in [note.memory_id for note in run(memory.search("car repair"))]
