import json
import subprocess
import sys

import pytest

from governance import vector_index
from governance.hive_memory import HiveMemory
from hive.learning.library import NOTE_CHARACTERS, learn, open_memory, open_skills, recall
from hive.settings.load import warn_once
from hive.settings.paths import hive_home
from hive.settings.schema import Memory, Settings, Skills
from tests.governance.ideas import score
from tests.support.upkeep import calculator, diary, hive, write

SETTINGS = Settings(memory=Memory(backend="tfidf"))


@pytest.fixture(autouse=True)
def without_chroma(monkeypatch):
    monkeypatch.setattr(vector_index, "available", lambda: False)
    warn_once.cache_clear()


def stored():
    return {path: path.read_bytes() for path in hive_home().rglob("*.json")}


def test_an_empty_memory_recalls_nothing_and_writes_nothing():
    assert recall(Settings(), "A calculator") == []
    assert not hive_home().exists()


def test_only_the_related_build_is_recalled():
    learn(SETTINGS, calculator())
    learn(SETTINGS, diary())
    project, fix, preference = recall(SETTINGS, "A CLI scientific calculator")
    assert "calc.py" in project and "divisor == 0" in fix and "never floats" in preference
    assert recall(SETTINGS, "A simple Python CLI tool that renames photos") == []


def test_tfidf_on_the_labelled_ideas(tmp_path):
    assert score(HiveMemory(tmp_path)) == (13, [])


def test_learning_twice_changes_nothing_and_a_new_version_replaces_the_project():
    learn(SETTINGS, calculator())
    before = stored()
    learn(SETTINGS, calculator())
    assert stored() == before
    learn(SETTINGS, calculator(version=2, summary="A calculator with history"))
    learn(SETTINGS, calculator())
    [project] = open_memory(SETTINGS).records("projects")
    [skill] = open_skills(SETTINGS).skills()
    assert "history" in project.text and "history" in skill.description


def test_notes_are_few_and_short():
    for number in range(6):
        fixes = [(f"{number}{n} " + "failure " * 999, "diff " * 9999) for n in range(9)]
        learn(SETTINGS, calculator(f"b{number}", fixes=fixes))
    notes = recall(SETTINGS, "A calculator")
    assert len(notes) == 1 + 3 + 1  # equal projects and preferences count once
    assert max(map(len, notes)) <= NOTE_CHARACTERS + 50


def test_no_key_is_stored(monkeypatch):
    key = "sk-" + "0123456789" * 4
    monkeypatch.setenv("DEEPSEEK_API_KEY", key)
    learn(SETTINGS, calculator(idea=f"A calculator {key}", fixes=[("x" * 80 + key + "y" * 999, key)]))
    assert stored() and not any(b"0123456789" in content for content in stored().values())


def test_memory_can_be_switched_off():
    off = Settings(memory=Memory(enabled=False))
    learn(off, calculator())
    assert open_memory(off).records() == []
    learn(SETTINGS, calculator())
    assert recall(off, "A calculator") == []


def test_damage_is_reported_kept_and_never_raised(capsys):
    learn(SETTINGS, calculator())
    registry = write(hive_home() / "skill_registry.json", "{")
    write(hive_home() / "lessons/fixes/bad.json", '{"format": 2}')
    learn(SETTINGS, diary())
    assert len(recall(SETTINGS, "A diary")) == 3
    assert registry.read_text() == "{"
    assert "bad.json" in capsys.readouterr().err


def test_a_home_that_cannot_be_written_undoes_nothing(capsys):
    write(hive_home(), "a file where the folder should be")
    learn(SETTINGS, calculator())
    assert recall(SETTINGS, "A calculator") == []
    assert "skipped" in capsys.readouterr().err


def test_a_failing_index_gives_way_to_tfidf(monkeypatch, capsys):
    learn(SETTINGS, calculator())
    monkeypatch.setattr(vector_index, "available", lambda: True)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert len(recall(Settings(memory=Memory(embedding_model="absent")), "A calculator")) == 3
    assert "sentence_transformers" in capsys.readouterr().err


def test_builds_can_learn_at_once():
    script = (
        "import sys; from hive.learning.library import *\n"
        "for n in range(5): learn(Settings(), Lesson(f'{sys.argv[1]}{n}', 1, 'same', f'{sys.argv[1]}{n}'))"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script, name]) for name in ("left", "right")]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(open_memory(SETTINGS).records()) == 10
    assert len({skill.name for skill in open_skills(SETTINGS).skills()}) == 10


def test_the_memory_commands():
    assert "Nothing is remembered" in hive("memory", "list").output
    learn(SETTINGS, calculator())
    learn(SETTINGS, diary())
    [found] = json.loads(hive("memory", "search", "ZeroDivisionError", "--json").stdout)
    assert (found["domain"], found["build"]) == ("fixes", "b1")
    assert hive("memory", "forget", found["id"], "typo").exit_code == 2
    assert "forgotten: 4" in hive("memory", "forget", found["id"], "b2").output
    assert hive("memory", "list", "--domain", "preferences").output.count("\n") == 2
    assert hive("memory", "forget").exit_code == 2
    assert "forgotten: 2" in hive("memory", "forget", "--all").output


@pytest.mark.parametrize("command", ["memory", "skills"])
def test_json_carries_no_control_character_to_the_terminal(command):
    learn(SETTINGS, calculator())
    # Records may be edited by hand, so nothing has cleaned them.
    for path, content in stored().items():
        path.write_bytes(content.replace(b"arithmetic", "\x9b2J\u202e".encode()))
    printed = hive(command, "list", "--json").stdout
    assert printed.isascii() and "\\u009b2J\\u202e" in printed


def recipes(idea="A scientific calculator"):
    return [note for note in recall(SETTINGS, idea) if note.startswith("Recipe")]


def statuses():
    return {
        skill["name"]: skill["status"]
        for skill in json.loads(hive("skills", "list", "--all", "--json").stdout)
    }


def test_a_skill_reaches_a_fitting_build_only_while_approved():
    learn(SETTINGS, calculator())
    assert recipes() == []
    assert hive("skills", "approve", "Calc").exit_code == 0
    [recipe] = recipes()
    assert recipe in hive("skills", "show", "calc").output and "lark" in recipe
    assert recipes("A CLI diary") == []
    assert open_skills(SETTINGS).get("calc").uses == 1
    hive("skills", "reject", "calc")
    learn(SETTINGS, calculator("b9"))
    assert (recipes(), statuses()) == ([], {"calc": "rejected"})


def test_twin_candidates_merge_unless_the_threshold_forbids():
    twin = calculator("b9", summary="A calculator that evaluates arithmetic expressions quickly")
    learn(SETTINGS, calculator())
    learn(SETTINGS, twin)
    assert open_skills(SETTINGS).get("calc").sources == {"b1": 1, "b9": 1}
    learn(Settings(skills=Skills(merge_threshold=1)), calculator("b8", summary=twin.summary))
    assert list(statuses()) == ["calc", "calc-2"]


def test_an_approved_skill_changes_only_with_consent():
    learn(SETTINGS, calculator())
    hive("skills", "approve", "calc")
    learn(SETTINGS, calculator("b9", fixes=[("OverflowError", "")]))
    assert "OverflowError" not in recipes()[0]
    assert "nearly duplicates calc" in hive("skills", "list").output
    assert hive("skills", "approve", "calc-2").exit_code == 2
    assert hive("skills", "merge", "calc-2", "calc").exit_code == 0
    assert "OverflowError" in recipes()[0]
    assert "was merged into calc" in hive("skills", "approve", "calc-2").stderr


def test_auto_approval_stops_at_a_conflict():
    automatic = Settings(skills=Skills(auto_approve=True))
    for lesson in (calculator(), diary(), calculator("b9", stack="node")):
        learn(automatic, lesson)
    assert statuses() == {"calc": "approved", "diary": "approved", "calc-2": "candidate"}
    assert "conflicts with calc" in hive("skills", "approve", "calc-2").stderr
    hive("skills", "approve", "calc-2", "--replace")
    assert statuses() == {"calc": "archived", "diary": "approved", "calc-2": "approved"}


def test_mistakes_with_skills_are_explained():
    learn(SETTINGS, calculator())
    assert "Did you mean calc?" in hive("skills", "show", "calk").stderr
    assert hive("skills", "merge", "calc", "CALC").exit_code == 2
    write(hive_home() / "skill_registry.json", "[]")
    assert "skill_registry.json" in hive("skills", "list").stderr
