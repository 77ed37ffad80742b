"""Signals, a full disk and a second process: one message, and a build that can be resumed."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest

from hive.storage import audit as audit_module
from hive.storage.audit import Audit
from hive.storage.journal import Journal
from tests.durability.scenario import IDEA as SCENARIO
from tests.durability.scenario import Witness, delivered, leftovers, use_light_runner
from tests.support.server import ModelServer, Silence
from tests.support.team import IDEA, Team, asked, configure, flags, hive


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_sleeping(fork):
    with suppress(psutil.Error):
        return any(child.name() == "sleep" for child in psutil.Process(fork.pid).children(recursive=True))


def assert_stops_at_once(fork, *numbers):
    sent = time.monotonic()
    for number in numbers:
        fork.signal(number)
    ran = fork.finish()
    assert (ran.status, fork.survivors) == (130, []), ran.output
    assert fork.ended - sent < 2
    assert ran.stderr.count("hive: ") == 1 and f"hive resume {ran.json['build']}" in ran.stderr
    assert "Traceback" not in ran.stderr
    return ran.json["state"]


@pytest.mark.skipif(sys.platform != "linux", reason="only there does a thread's id aim a signal")
def test_a_signal_that_reaches_a_worker_thread_stops_the_build(forks):
    with ModelServer(Team(coder=Silence())) as server:
        fork = forks.start("build", IDEA, "--yes", *flags(server))
        wait_until(lambda: asked(server, "coder"))
        fork.pid = next(each.id for each in psutil.Process(fork.pid).threads() if each.id != fork.pid)
        assert assert_stops_at_once(fork, signal.SIGTERM) == "EXECUTING"


def test_signals_stop_a_build_wherever_it_waits(forks, hermes_home):
    team = Team()
    team.scripts |= {role: [Silence(), team.scripts[role]] for role in ("planner", "coder")}
    with ModelServer(team) as server:
        configure(hermes_home, stacks={"python": {"install": "sleep 600"}})
        fork = forks.start("build", IDEA, "--yes", *flags(server))
        wait_until(lambda: is_sleeping(fork))
        assert assert_stops_at_once(fork, signal.SIGTERM) == "ARCHITECTING"

        use_light_runner(hermes_home)
        fork = forks.start("resume", "--json")
        wait_until(lambda: asked(server, "planner"))
        assert assert_stops_at_once(fork, signal.SIGINT) == "PLANNING"

        configure(hermes_home, stacks={"python": {"install": "", "test": "sleep 600"}})
        fork = forks.start("resume", "--json")
        wait_until(lambda: is_sleeping(fork))
        assert assert_stops_at_once(fork, signal.SIGINT, signal.SIGTERM, signal.SIGINT) == "EXECUTING"

        use_light_runner(hermes_home)
        fork = forks.start("resume", "--json")
        wait_until(lambda: asked(server, "coder"))
        assert assert_stops_at_once(fork, signal.SIGTERM) == "EXECUTING"

        ran = hive("resume", "--json")
    assert (ran.status, ran.json["tasks"][0]["attempts"]) == (0, 1)
    roles = ["architect", "planner", "planner", "tester", "coder", "coder", "reviewer", "verifier"]
    assert [seen.role for seen in server.requests] == roles
    assert leftovers(ran.workspace) == []


def test_a_second_process_is_turned_away_and_the_first_goes_on(forks, halfway, history):
    release, witness = threading.Event(), Witness()
    with ModelServer(lambda seen: release.wait(120) and witness(seen)) as server:
        first = forks.start("resume", *flags(server))
        wait_until(lambda: server.requests)
        second = hive("resume", "--json")
        release.set()
        ran = first.finish()
    assert second.status == 4 and second.json["running"]
    assert second.stderr.count("\n") == 2 and "running in another process" in second.stderr
    assert ran.status == 0 and delivered(ran.project) == history.first_version
    assert [seen.role for seen in server.requests] == ["reviewer", "verifier"]


@pytest.mark.heavy
def test_a_full_disk_at_any_write_is_a_stop_that_uses_no_attempt(history, monkeypatch):
    points = (
        "request.before spare.before input.after transition.after environment.before tree.before gate.before "
        "budget.before model.after brief.before task.before tool_write.before tool.before result.before "
        "review.after merge.before checkpoint.before:9 deliver.before deliver.during"
    )
    with ModelServer(witness := Witness()) as server:
        command = ("build", SCENARIO, "--yes", *flags(server))
        for point in points.split():
            monkeypatch.setenv("HIVE_FAULT", f"{point}:full" if ":" in point else f"{point}:1:full")
            ran = hive(*command)
            assert ran.status == 4 and ran.stderr.count("hive: The disk is full.") == 1, (point, ran.output)
            command = ("resume", "--json") if ran.json["build"] else command
        assert "The disk is full" in hive("status").stdout
        monkeypatch.delenv("HIVE_FAULT")
        (ran.workspace / "checkpoint.json").unlink()  # the trail alone must have come through whole
        ran = hive(*command)
    assert ran.status == 0 and delivered(ran.project) == history.first_version
    assert witness.bought_again == []
    assert [task["attempts"] for task in ran.json["tasks"]] == [1, 2, 1, 1]


def test_the_ballast_makes_room_for_a_reply_but_not_for_a_verdict(tmp_path, monkeypatch):
    journal, write = Journal(Audit(tmp_path)), audit_module.write_atomic

    def write_if_there_is_room(path, *arguments, **options):
        if list(tmp_path.glob(".ballast*")):
            raise OSError(28, "No space left on device")
        write(path, *arguments, **options)

    monkeypatch.setattr(audit_module, "write_atomic", write_if_there_is_room)
    with journal.ballasted():
        journal.record("model", "", "paid for", key="reply")
        with pytest.raises(OSError, match="No space"):
            journal.once("tests", str, lambda: "red", str)
    assert (Journal(Audit(tmp_path)).find("reply", str), Journal(Audit(tmp_path)).find("tests", str)) == (
        "paid for",
        None,
    )


@pytest.mark.slow
@pytest.mark.parametrize("role", ["planner", "tester", "coder", "reviewer"])
def test_a_real_disk_that_fills_while_a_reply_is_on_its_way(history, hermes_home, role):
    mount = f"mount -t tmpfs -o size=16m tmpfs {hermes_home}/hive/workspaces && echo mounted && exec cat"
    (hermes_home / "hive/workspaces").mkdir()
    holder = subprocess.Popen(
        ["unshare", "-Urm", "sh", "-c", mount],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"PATH": os.defpath},
    )
    with holder:
        if not holder.stdout.readline():
            pytest.skip("No tmpfs can be mounted here.")
        filler, witness = f"/proc/{holder.pid}/root{hermes_home}/hive/workspaces/filler", Witness()
        sent, has_filled = [], threading.Lock()

        def answer(seen):
            if seen.role == role and has_filled.acquire(blocking=False):
                with suppress(OSError), open(filler, "wb", buffering=0) as file:  # noqa: PTH123
                    while True:
                        file.write(bytes(4096))
            sent.append(say := witness(seen))
            return say

        def run(*arguments):
            enter = ["nsenter", "-t", str(holder.pid), "-U", "-m", "-w", "--preserve-credentials", "env"]
            command = [*enter, f"PATH={os.environ['PATH']}", sys.executable, "-m", "hive", *arguments]
            return subprocess.run(
                command, env={**os.environ, "PATH": os.defpath}, capture_output=True, text=True
            )

        with ModelServer(answer) as server:
            stopped = run("build", SCENARIO, "--yes", *flags(server))
            assert stopped.returncode == 4 and "hive: The disk is full." in stopped.stderr, stopped.stderr
            os.unlink(filler)  # noqa: PTH108
            resumed = run("resume", "--json")
    assert resumed.returncode == 0, resumed.stderr
    outcome = json.loads(resumed.stdout)
    assert delivered(outcome["project"]) == history.first_version
    assert [task["attempts"] for task in outcome["tasks"]] == [1, 2, 1, 1]
    assert len(sent) == 18  # as in an unbroken run
