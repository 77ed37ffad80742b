import json
import os
import time

import pytest
from filelock import FileLock

from governance.entropy import running_builds
from hive.learning.library import learn, open_skills
from hive.settings.paths import cache_dir, hive_home, projects_dir, workspaces_dir
from hive.settings.schema import Settings
from tests.support.checkpoints import write_checkpoint
from tests.support.upkeep import calculator, diary, hive, write


def aged(path, days):
    os.utime(path, (time.time() - days * 86_400,) * 2)
    return path


def build(name, state="DONE", days=20, project=None):
    project = project or projects_dir() / name
    write(project / "main.py", "print()")
    return aged(write_checkpoint(workspaces_dir() / name, state, project), days).parent


def environment(name, days):
    return aged(write(cache_dir() / "environments" / name / "lib", b"x" * 1_000_000).parent, days)


def files():
    return {path for path in hive_home().rglob("*") if path.name != "lock"}


def test_stale_things_go_and_the_space_is_shown():
    gone = [build("old"), environment("old", 40)]
    stays = [build("new", days=13), environment("new", 29), projects_dir() / "old/main.py"]
    stays.append(aged(write(cache_dir() / "downloads/wheel", "x").parent, 99))
    before = files()
    assert "Would free 1.0 MB" in hive("cleanup", "--dry-run").output
    assert files() == before
    output = hive("cleanup").output
    assert "Freed 1.0 MB" in output and "`hive change`" in output
    assert not any(path.exists() for path in gone)
    assert all(path.exists() for path in stays)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_linked_files_count_once(flags):
    wheel = write(cache_dir() / "downloads/wheel", b"x" * 1_000_000)
    (cache_dir() / "environments/a").mkdir(parents=True)
    (cache_dir() / "environments/a/lib").hardlink_to(wheel)
    assert hive("cleanup", "--older-than", "0", *flags).output.endswith(" 1.0 MB.\n")


@pytest.mark.parametrize("state", ["FAILED", "CONFIRMING", "EXECUTING", ""])
def test_a_resumable_build_goes_only_by_name(state):
    workspace, other = build("paused", state, days=999), environment("old", 40)
    assert hive("cleanup", "paused", "../projects").exit_code == 2
    assert workspace.exists()
    assert hive("cleanup", "paused").exit_code == 0
    assert not workspace.exists() and other.exists()
    workspace = build("paused", state, days=999)
    assert "hive cleanup paused" in hive("cleanup", "--older-than", "0").output
    assert workspace.exists()


def test_a_running_build_and_every_environment_are_left():
    workspace, cached = build("busy"), environment("old", 40)
    with FileLock(workspace / "lock"):
        assert "a build is running" in hive("cleanup").output
        assert hive("cleanup", "busy").exit_code == 1
        assert running_builds(workspaces_dir()) == [workspace]
    assert workspace.exists() and cached.exists()


def test_a_delivered_project_is_safe_wherever_it_is(tmp_path):
    host = build("host")
    build("guest", project=host / "out")
    outside = write(tmp_path / "outside/precious", "x")
    (build("linker") / "link").symlink_to(outside.parent)
    (cache_dir() / "environments").mkdir(parents=True)
    (cache_dir() / "environments/link").symlink_to(outside.parent)
    assert hive("cleanup", "host").exit_code == 1
    hive("cleanup", "--older-than", "0")
    assert (host / "out/main.py").exists() and outside.exists()
    assert not (workspaces_dir() / "linker").exists()


def test_what_an_interrupted_cleanup_left_is_finished():
    leftover = write(workspaces_dir() / ".removing-1/half", "x")
    hive("cleanup")
    assert list(workspaces_dir().iterdir()) == [] and not leftover.exists()


def test_dormant_skills_are_archived_and_can_return():
    learn(Settings(), calculator())
    learn(Settings(), diary())
    registry = json.loads((hive_home() / "skill_registry.json").read_bytes())
    registry["skills"][0]["last_active"] = "2020-01-01T00:00:00Z"
    write(hive_home() / "skill_registry.json", registry)

    def statuses():
        return [skill.status for skill in open_skills(Settings()).skills()]

    assert "would be archived: calc" in hive("cleanup", "--dry-run").output
    assert statuses() == ["candidate", "candidate"]
    hive("cleanup")
    assert statuses() == ["archived", "candidate"]
    hive("skills", "approve", "calc")
    hive("cleanup")
    assert statuses() == ["approved", "candidate"]
