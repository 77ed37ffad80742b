"""The real daemon running the real `hive resume`, with a scripted team for a model."""

import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from hive.daemon.control import daemon_status
from tests.support.daemon import daemon_process, eventually, queue_states
from tests.support.server import ModelServer, Silence
from tests.support.team import IDEA, PASS, Team, asked, build, hive


def at_work(builds):
    """Counted from the process table, not from the daemon's own records."""
    resuming = {
        process.pid: process.info
        for process in psutil.process_iter(["cmdline", "ppid"])
        if "resume" in (process.info["cmdline"] or ()) and process.info["cmdline"][-2] in builds
    }
    # Between fork and exec, a build's own subprocess still bears its command line.
    return [info["cmdline"][-2] for info in resuming.values() if info["ppid"] not in resuming]


@pytest.mark.slow
def test_twenty_builds_finish_within_the_caps_though_the_daemon_is_killed():
    with ModelServer(Team()) as server:
        owners = {}
        for number in range(20):
            agent = "busy" if number < 14 else "other"
            owners[build(server, IDEA, "--queue", "--agent", agent).json["build"]] = agent
        loads = []

        def ended():
            time.sleep(0.3)  # reading the process table is not free
            running = at_work(owners)
            assert len(set(running)) == len(running)
            loads.append(Counter(owners[each] for each in running))
            return sum(state not in ("queued", "running") for state in queue_states().values())

        with daemon_process():
            eventually(lambda: ended() >= 2, 600)
        with daemon_process() as daemon:
            eventually(lambda: ended() == 20, 1800)
            daemon.terminate()
            assert daemon.wait(120) == 0

    assert [(entry.state, entry.crashes) for entry in daemon_status().queue] == [("done", 0)] * 20
    assert max(load.total() for load in loads) == 4
    assert max(load["busy"] for load in loads) == 3
    assert len(asked(server, "architect")) == len(asked(server, "coder")) == 20
    projects = {Path(hive("status", each, "--json").json["project"]) for each in owners}
    assert len(projects) == 20 and all((project / "calc.py").exists() for project in projects)


@pytest.mark.slow
def test_a_build_that_hive_stop_interrupts_goes_on_at_the_next_start():
    with ModelServer(Team(reviewer=[Silence(), PASS])) as server:
        queued = build(server, IDEA, "--queue").json["build"]
        with daemon_process():
            eventually(lambda: asked(server, "reviewer"), 600)
            assert hive("stop").status == 0
            assert (queue_states(), at_work([queued])) == ({queued: "queued"}, [])
        with daemon_process():
            eventually(lambda: queue_states() == {queued: "done"}, 600)
    assert len(asked(server, "coder")) == 1
