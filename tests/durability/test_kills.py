"""SIGKILL at each named fault point and at random moments, and then `hive resume`."""

import shutil
import signal
import time

import pytest

from benchmarks.soak import soak
from hive.builds.store import all_builds
from tests.durability.scenario import CHANGE, IDEA, Witness, delivered, leftovers
from tests.support.server import ModelServer
from tests.support.team import Team, flags, git, hive


def around(*names):
    return [f"{name}.{side}" for name in names for side in ("before", "after")]


# In an order in which one build meets them all.
POINTS = [
    *around("request", "spare", "input", "checkpoint", "transition", "environment", "tree", "gate", "note"),
    *around("budget"),
    *("model.before", *around("spend"), "model.after"),
    *around("brief", "task", "tool_write", "tool", "result", "review", "merge"),
    *("deliver.before", "deliver.during", "deliver.after"),
]


@pytest.fixture
def server():
    with ModelServer(witness := Witness()) as server:
        yield server
    assert witness.bought_again == []


def go_on(server):
    return ("resume", *flags(server)) if all_builds() else ("build", IDEA, "--yes", *flags(server))


def killed(forks, point, *arguments):
    fork = forks.start(*arguments, HIVE_FAULT=point)
    ran = fork.finish()
    assert fork.survivors == []
    assert ran.status in (0, -signal.SIGKILL), f"{point}: {ran.output}"
    return ran.status != 0


def assert_finishes_as_if_unbroken(server, history):
    ran = hive(*go_on(server))
    assert ran.status == 0, ran.output
    assert delivered(ran.project) == history.first_version
    assert list(ran.project.parent.iterdir()) == [ran.project]
    assert leftovers(ran.workspace) == []
    return ran


@pytest.mark.heavy
def test_a_kill_at_each_named_point_loses_nothing(forks, server, history):
    for point in POINTS:
        assert killed(forks, point, *go_on(server)), f"{point} was never reached"
    ran = assert_finishes_as_if_unbroken(server, history)
    assert {task["key"]: task["attempts"] for task in ran.json["tasks"]} == {
        "TA": 1,
        "TB": 2,
        "TC": 1,
        "TD.2": 1,
    }


@pytest.mark.slow
@pytest.mark.parametrize("point", [point for point in POINTS if not point.startswith("spend")])
def test_a_kill_at_every_visit_to_a_point_loses_nothing(forks, server, history, point):
    def progress():
        events = (event for build in all_builds() for event in build.audit().events())
        return sum(bool(event.key) or event.kind == "transition" for event in events)

    visit, before, kills = 1, 0, 0
    while killed(forks, f"{point}:{visit}", *go_on(server)):
        # A resume passes some points again, so a kill that allowed no progress is aimed one visit later.
        visit, before, kills = 1 if progress() > before else visit + 1, progress(), kills + 1
    assert kills
    assert_finishes_as_if_unbroken(server, history)


@pytest.mark.heavy
def test_kills_at_random_moments_lose_nothing(forks, hermes_home):
    figures = soak(forks, hermes_home, kills=10, seed=3)
    assert figures.is_clean and figures.kills == 10 and figures.in_a_resume, str(figures)


def test_a_change_and_a_rollback_are_each_delivered_once(forks, server, history, halfway):
    project = hive(*go_on(server)).project
    assert killed(forks, "transition.after", "change", CHANGE, "--yes")
    for point in around("deliver"):
        assert killed(forks, point, "resume")
    ran = hive("resume", "--json")
    assert (ran.status, ran.json["version"], ran.json["branch"]) == (0, 2, None)
    assert delivered(project) == history.second_version

    for point in (*around("deliver"), "brief.after", "input.before"):
        assert killed(forks, point, "rollback")
    assert hive("rollback", "--json").json["version"] == 3
    assert delivered(project) == history.first_version
    assert git(project, "log", "--format=%s").splitlines()[:3] == [
        "Return to version 1",
        "Write mE",
        "Write mD",
    ]


@pytest.mark.heavy
def test_a_branch_is_delivered_once_and_the_users_files_are_untouched(forks, server, tmp_path, monkeypatch):
    (repository := tmp_path / "mine").mkdir()
    (repository / "requirements.txt").touch()
    git(repository, "init", "--initial-branch=main")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Start")
    (repository / "notes.txt").write_text("Not committed.")
    assert killed(forks, "deliver.before", "build", CHANGE, "--in", repository, "--yes", *flags(server))
    assert killed(forks, "deliver.after", "resume")
    assert hive("resume", "--json").json["branch"] == "hive/calc"
    with ModelServer(Team()) as other:
        assert hive("change", "Add add(a, b).", "--yes", *flags(other)).status == 0
    assert killed(forks, "deliver.after", "rollback")
    time.sleep(1)  # a commit that is made again now has another id
    assert hive("rollback").status == 0
    branches = git(repository, "branch", "--format=%(refname:short)").split()
    assert branches == ["hive/calc", "hive/calc-v2", "hive/calc-v3", "main"]
    assert git(repository, "status", "--porcelain") == "?? notes.txt"
    assert "mE.py" in git(repository, "ls-tree", "--name-only", "hive/calc")


def test_accepted_work_outlives_the_temp_folder_the_cache_and_a_cleanup(
    forks, server, history, halfway, hermes_home, tmp_path
):
    (temporary := tmp_path / "tmp").mkdir()
    fork = forks.start(*go_on(server), HIVE_FAULT="merge.after", TMPDIR=str(temporary))
    assert fork.finish().status == -signal.SIGKILL
    shutil.rmtree(temporary)
    assert "resumable" in hive("cleanup", "--older-than", 0).stdout
    assert not list(hermes_home.glob("hive/cache/environments/*"))
    assert_finishes_as_if_unbroken(server, history)
    assert [seen.role for seen in server.requests] == ["reviewer", "verifier"]


def test_a_misspelt_fault_is_refused(server, monkeypatch):
    monkeypatch.setenv("HIVE_FAULT", "model.after:first")
    ran = hive(*go_on(server))
    assert ran.status == 2 and "NAME[:N[:kill|full]]" in ran.stderr
