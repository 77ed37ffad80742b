"""The build queue, with a shell script standing in for `hive resume`."""

import os
import signal
import subprocess
from collections import Counter

import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

from hive.builds.queue import QueueEntry, enqueue
from hive.daemon.control import daemon_status
from hive.daemon.queue.caps import Caps
from hive.daemon.queue.supervisor import MAX_RERUNS, BuildSupervisor
from hive.settings.paths import hive_home, workspaces_dir
from tests.support.checkpoints import write_checkpoint
from tests.support.daemon import daemon_process, eventually, queue_states, run_cycles

UNTIL_RELEASED = "until [ -e release ] || [ ! -e script ]; do sleep 0.05; done"
DAEMON = """
import asyncio
from hive.daemon import HiveDaemon
from hive.settings.paths import workspaces_dir
command = lambda build: ["sh", str(workspaces_dir() / build / "script")]
asyncio.run(HiveDaemon(cycle_seconds=0.05, build_command=command).start())
"""


def command(build):
    return ["sh", str(workspaces_dir() / build / "script")]


def queue(build, script, project=None, agent="default"):
    workspace = workspaces_dir() / build
    workspace.mkdir(parents=True)
    (workspace / "script").write_text(f"cd '{workspace}'; echo $$ >> starts; {script}")
    enqueue(build, project=project or build, agent=agent)
    return workspace


def starts(build):
    path = workspaces_dir() / build / "starts"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def checkpoint(state):
    return f"cp '{write_checkpoint(workspaces_dir().parent, state, name=state)}' checkpoint.json"


def settle(supervisor):
    eventually(lambda: supervisor.tick() or not {"queued", "running"} & set(queue_states().values()))
    supervisor.tick()


@pytest.fixture
def supervisor():
    supervisor = BuildSupervisor(hive_home(), Caps(4, 3), command)
    yield supervisor
    supervisor.shut_down()


def test_twenty_builds_finish_within_the_caps(supervisor):
    owners = {f"b{n}": (f"agent{n % 5 // 4}", f"project{n % 7}") for n in range(20)}
    for build, (agent, project) in owners.items():
        queue(
            build, f"echo +{build} >> ../events; {UNTIL_RELEASED}; echo -{build} >> ../events", project, agent
        )
    while set(queue_states().values()) != {"done"}:
        supervisor.tick()
        running = [build for build, state in queue_states().items() if state == "running"]
        eventually(lambda running=running: all(map(starts, running)))
        if running:
            (workspaces_dir() / running[0] / "release").touch()
            eventually(lambda first=running[0]: queue_states()[first] != "running")

    at_work, peak = set(), 0
    for event in (workspaces_dir() / "events").read_text().split():
        at_work ^= {event[1:]}
        peak = max(peak, len(at_work))
        assert max(Counter(owners[build][0] for build in at_work).values(), default=0) <= 3
        assert len({owners[build][1] for build in at_work}) == len(at_work)
    assert peak == 4
    assert [len(starts(build)) for build in owners] == [1] * 20


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("uvwxyz"))),
    st.integers(1, 5),
    st.integers(1, 4),
)
def test_any_queue_drains_within_the_caps_and_in_each_projects_order(owners, machine, agent):
    queued = [QueueEntry(str(number), *owner) for number, owner in enumerate(owners)]
    running = []
    while queued:
        for entry in Caps(machine, agent).admit(queued, running):
            assert entry is next(other for other in queued if other.project == entry.project)
            queued.remove(entry)
            running.append(entry)
        assert 1 <= len(running) == len({entry.project for entry in running}) <= machine
        assert max(Counter(entry.agent for entry in running).values()) <= agent
        running.pop()


def test_exit_statuses_are_recorded_and_only_a_crash_is_run_again(supervisor):
    expected = {"0": "done", "1": "failed", "2": "error", "3": "waiting", "4": "stopped", "130": "stopped"}
    for status in expected:
        queue(status, f"echo out; echo err >&2; exit {status}")
    queue("killed", "[ -e once ] || { touch once; kill -9 $$; }")
    queue("failed-then-killed", f"{checkpoint('FAILED')}; kill -9 $$")
    enqueue("no-workspace", project="p")
    settle(supervisor)
    others = {"killed": "done", "failed-then-killed": "failed", "no-workspace": "error"}
    assert queue_states() == expected | others
    assert [len(starts(build)) for build in queue_states()] == [1, 1, 1, 1, 1, 1 + MAX_RERUNS, 2, 1, 0]
    assert (workspaces_dir() / "130" / "output.log").read_text() == "out\nerr\n" * (1 + MAX_RERUNS)


def test_a_new_daemon_takes_over_the_builds_of_a_killed_one():
    lives = queue("lives", f"{UNTIL_RELEASED}; {checkpoint('DONE')}", agent="a")
    fails = queue("fails", f"{UNTIL_RELEASED}; {checkpoint('FAILED')}; exit 1", agent="b")
    dies = queue("dies", UNTIL_RELEASED, agent="c")
    queue("next", "true", agent="a")
    successor = BuildSupervisor(hive_home(), Caps(3, 1), command)
    try:
        with daemon_process(DAEMON, HIVE_AGENT_CONCURRENCY="1"):
            eventually(lambda: starts("lives") and starts("fails") and starts("dies"))
        os.kill(starts("dies")[0], signal.SIGKILL)
        (fails / "release").touch()
        offline = {"lives": "running", "fails": "failed", "dies": "queued", "next": "queued"}
        eventually(lambda: queue_states() == offline)
        assert not daemon_status().running

        successor.tick()
        assert queue_states() == offline | {"dies": "running"}
    finally:
        for workspace in (lives, fails, dies):
            (workspace / "release").touch()
    settle(successor)
    assert queue_states() == {"lives": "done", "fails": "failed", "dies": "done", "next": "done"}
    assert [len(starts(build)) for build in queue_states()] == [1, 1, 2, 1]


def test_a_build_that_the_user_runs_counts_against_the_caps(supervisor):
    queue("other", "true", "project")
    workspace = queue("mine", "true", "project")
    with FileLock(workspace / "lock"):
        supervisor.tick()
        assert queue_states() == {"other": "queued", "mine": "running"}
        subprocess.run(["sh", "-c", checkpoint("FAILED")], cwd=workspace)
    settle(supervisor)
    assert (queue_states(), starts("mine")) == ({"other": "done", "mine": "failed"}, [])


def test_stopping_interrupts_builds_and_is_never_held_against_them(supervisor):
    queue("long", UNTIL_RELEASED)
    for number in range(1, MAX_RERUNS + 3):
        supervisor.tick()
        enqueue("long", project="long")
        eventually(lambda number=number: len(starts("long")) == number)
        supervisor.shut_down()
    assert [(entry.state, entry.crashes) for entry in daemon_status().queue] == [("queued", 0)]


def test_test_mode_leaves_builds_queued():
    queue("real", "true")
    run_cycles(3, test_mode=True, build_command=command)
    assert (queue_states(), starts("real")) == ({"real": "queued"}, [])
