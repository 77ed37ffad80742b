"""Eight tasks that start in the same instant."""

import threading

import pytest

from tests.durability.scenario import leftovers
from tests.support.server import ModelServer
from tests.support.team import IDEA, Team, configure, flags, git, hive, modules

LETTERS = "ABCDEFGH"


@pytest.mark.parametrize(
    "round_",
    [
        pytest.param(0, marks=pytest.mark.heavy),
        *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 10)),
    ],
)
def test_all_run_and_nothing_is_left_over_even_with_stale_locks(hermes_home, round_):
    configure(hermes_home, orchestrator={"parallel_workers": 8})
    together, scripts = threading.Barrier(8, timeout=120), modules(**dict.fromkeys(LETTERS, ""))

    def in_step(role):
        return lambda seen: (together.wait(), scripts[role](seen))[1]

    with ModelServer(Team(**scripts | {role: in_step(role) for role in ("tester", "coder")})) as server:
        workspace = hive("build", IDEA, *flags(server)).workspace
        stale = [workspace / f"repo.git/{name}.lock" for name in ("index", "HEAD", "config", "packed-refs")]
        for lock in (*stale, workspace / "lock"):
            lock.write_text("4194000")
        ran = hive("resume", "--answer", "yes", "--json")
    assert ran.status == 0 and [task["attempts"] for task in ran.json["tasks"]] == [1] * 8, ran.output
    assert {path.name for path in ran.project.glob("m*.py")} == {f"m{letter}.py" for letter in LETTERS}
    assert git(ran.project, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert set(leftovers(workspace)) <= set(stale)
