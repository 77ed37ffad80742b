"""A real scheduler and real workers on this machine, under mutual TLS."""

import shutil
import signal
import threading
import time

import pytest
import trustme

from tests.support.cluster import all_gone, descendants, ended, notes, says, until
from tests.support.server import ModelServer, Say, Status
from tests.support.team import ADD, IDEA, Team, asked, configure, files, flags, plan


@pytest.fixture
def scheduler(machine, address, authority):
    return machine("scheduler").join(address, authority).start("cluster", "scheduler")


@pytest.fixture
def desk(machine, address, authority):
    return machine("desk").join(address, authority)


@pytest.fixture
def hire(machine, address, authority, scheduler):
    def hire(name):
        box = machine(name).join(address, authority)
        box.process = box.start("cluster", "worker", "--name", name, "--slots", 1)
        return box

    return hire


def start_build(desk, server, *arguments, **variables):
    return desk.start("build", IDEA, "--yes", *flags(server), *arguments, **variables)


@pytest.mark.heavy
def test_a_worker_does_the_attempt_and_the_orchestrator_keeps_the_record(desk, hire, scheduler):
    box, key = hire("box"), "sk-test-0123456789abcdef"
    (desk.home / "hive/agents").mkdir()
    (desk.home / "hive/agents/constitution.md").write_text("A rule that only the desk has.")
    on_box = []

    def coder(seen):
        if len(seen.tool_results) == 1:  # the Planner's
            return Say(calls=[("file_write", {"path": "calc.py", "content": ADD}), ("run_tests", {})])
        on_box.extend(path.read_text() for path in box.home.glob("hive/attempts/*/trees/*/tree/calc.py"))
        return f"Done, without {key}."

    says(scheduler, "listening")
    with ModelServer(Team(planner=[Say(calls=[("list_dir", {})]), plan()], coder=coder)) as server:
        ran = ended(start_build(desk, server, SOME_API_KEY=key))

    assert ran.status == 0, ran.output
    assert on_box == [ADD] == [(ran.project / "calc.py").read_text()]
    assert "attempt 1 runs on box" in notes(ran)
    assert len(ran.events("model")) == len(server.requests)
    assert all("only the desk has" in seen.text for seen in asked(server, "coder"))
    assert "Done, without [redacted by HIVE]." in str(ran.events("model"))
    until(lambda: not box.attempts())


@pytest.mark.slow
def test_stops_reach_the_user_and_use_up_no_attempt(desk, hire):
    box = hire("box")
    says(box.process, "has joined")
    asking, release = threading.Event(), threading.Event()

    def held(seen):
        asking.set()
        release.wait(200)
        return ""

    with ModelServer(Team(coder=[Status(401, "bad key"), held, files({"calc.py": ADD})])) as server:
        refused = ended(start_build(desk, server))
        assert refused.status == 4 and "Traceback" not in refused.output, refused.output
        assert "cannot take this build" not in refused.output

        spent = desk.run("resume", "--json", "--budget-tokens", 100)
        assert spent.status == 4 and "budget" in spent.stderr and len(asked(server, "coder")) == 1

        build = desk.start("resume", "--json", "--budget-tokens", 1_000_000)
        assert asking.wait(200)
        assert "1 of 1 slots busy" in desk.run("cluster", "status").stdout
        guests, began = descendants(box.process), time.monotonic()
        build.send_signal(signal.SIGINT)
        assert ended(build).status == 130 and time.monotonic() - began < 2
        release.set()
        assert guests and until(lambda: all_gone(guests) and not box.attempts(), 30)

        ran = desk.run("resume", "--json")
    assert ran.status == 0, ran.output
    assert [review["attempt"] for review in ran.reviews] == [1] and len(asked(server, "tester")) == 1
    assert desk.run("replay").status == 0


@pytest.mark.slow
def test_workers_that_cannot_take_the_work_are_passed_over(desk, hire, machine, address, authority, code):
    bare = hire("bare")
    says(bare.process, "has joined")
    configure(bare.home, sandbox={"backend": "none"})
    assert "only in a sandbox" in bare.run("cluster", "worker").stderr
    other = machine("other").join(address, authority)
    other.code = shutil.copytree(code, other.folder / "code")
    (other.code / "hive/novelty.py").write_text("NEW = True\n")
    says(other.start("cluster", "worker", "--name", "other"), "has joined")

    with ModelServer(Team()) as server:
        stopped = ended(start_build(desk, server))
        assert stopped.status == 4 and not asked(server, "tester"), stopped.output
        assert "only in a sandbox" in stopped.json["error"] and "Install the same" in stopped.json["error"]
        says(hire("good").process, "has joined")
        ran = desk.run("resume", "--json")
    assert ran.status == 0 and "attempt 1 runs on good" in notes(ran), ran.output


@pytest.mark.slow
def test_a_cluster_that_cannot_be_used(desk, scheduler, machine, address):
    says(scheduler, "listening")
    stranger = machine("stranger").join(address, trustme.CA())
    configure(desk.home, cluster={"wait_seconds": 2})
    with ModelServer(Team()) as server:
        refused = ended(start_build(stranger, server))
        assert refused.status == 4 and "certificate" in refused.stderr and not server.requests
        assert "Traceback" not in refused.output

        alone = ended(start_build(desk, server))
        assert alone.status == 4 and "has no worker" in alone.stderr, alone.output

        configure(desk.home, cluster={"wait_seconds": 300})
        waiting = says(desk.start("resume"), "Waiting for a worker")
        scheduler.kill()
        orphaned = ended(waiting)
        assert orphaned.status == 4 and "cannot be reached" in orphaned.stderr, orphaned.output
        assert "Traceback" not in orphaned.output and "distributed." not in orphaned.output


@pytest.mark.slow
def test_a_role_with_a_stateful_toolkit_works_here(desk, scheduler):
    (profile := desk.home / "hive/profiles/coder").mkdir(parents=True)
    shipped = (desk.code / "profiles/coder/config.yaml").read_text()
    (profile / "config.yaml").write_text(shipped.replace("tools: [", "tools: [notepad, "))
    says(scheduler, "listening")
    with ModelServer(Team()) as server:
        ran = ended(start_build(desk, server))
    assert ran.status == 0, ran.output
    assert "Work stays on this machine: the coder uses notepad" in ran.stderr
