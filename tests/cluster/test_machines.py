"""Four machines, as network namespaces that are joined to nothing but each other. Needs root."""

import ctypes
import os
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.cluster import all_gone, descendants, ended, files_of, notes, results, says, until
from tests.support.server import ModelServer, Say
from tests.support.team import ADD, IDEA, Team, asked, flags, modules

IP, MOUNT = shutil.which("ip"), shutil.which("mount")
NAMES = ("scheduler", "desk", "one", "two")
SCHEDULER = "tls://10.77.0.1:8786"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0 or not (IP and MOUNT), reason="needs root, ip and mount"),
]


def ip(*arguments):
    subprocess.run([IP, *arguments], check=True)


def space(name):
    return f"hive-test-{os.getpid()}-{name}"


@pytest.fixture
def network():
    with ExitStack() as stack:
        for name in ("switch", *NAMES):
            ip("netns", "add", space(name))
            stack.callback(ip, "netns", "delete", space(name))
        switch = ("-n", space("switch"), "link")
        ip(*switch, "add", "name", "hub", "up", "type", "bridge")
        for number, name in enumerate(NAMES, 1):
            ip(*switch, "add", "name", name, "type", "veth", "peer", "name", "eth0", "netns", space(name))
            ip(*switch, "set", "dev", name, "master", "hub", "up")
            ip("-n", space(name), "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                ip("-n", space(name), "link", "set", device, "up")
        yield


@pytest.fixture
def machines(network, machine, tmp_path):
    """Each sees empty folders where the others' files are."""

    def prefix(name):
        hidden = [f'"{MOUNT}" -t tmpfs none "{tmp_path / other}"' for other in NAMES if other != name]
        return [IP, "netns", "exec", space(name), "/bin/sh", "-ec", "; ".join([*hidden, 'exec "$@"']), "sh"]

    return {name: machine(name, prefix(name)) for name in NAMES}


@pytest.fixture
def serve(network):
    """Starts a model server on the desk's loopback, where no worker can reach it."""

    def inside(server):
        with Path("/run/netns", space("desk")).open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        return stack.enter_context(server)

    def serve(team):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside, ModelServer(team)).result()

    with ExitStack() as stack:
        yield serve


def form_cluster(machines, authority, **cluster):
    for each in machines.values():
        each.join(SCHEDULER, authority, **cluster)
    scheduler = machines["scheduler"].start("cluster", "scheduler")
    workers = {name: machines[name].start("cluster", "worker", "--name", name) for name in ("one", "two")}
    says(scheduler, "listening")
    return {name: says(process, "has joined") for name, process in workers.items()}


def sleeper(workers, seconds):
    """The worker that is running this sleep, once one is, and everything that it has started."""

    def look():
        for name, worker in workers.items():
            with suppress(psutil.Error):
                family = descendants(worker) if worker.poll() is None else []
                if any(f"sleep({seconds})" in " ".join(each.cmdline()) for each in family):
                    return name, family
        return None

    return until(look)


def with_tools(plain, command_for):
    """A Coder that writes through a tool, runs a command, and only then finishes."""

    def coder(seen):
        path, _, rest = plain(seen).partition("\n````\n")
        steps = [
            Say(calls=[("file_write", {"path": path, "content": rest.removesuffix("````\n")})]),
            Say(calls=[("shell_exec", {"command": command_for(seen.task)})]),
            "Done.",
        ]
        return steps[len(seen.tool_results)]

    return coder


def sleep(seconds):
    return f'python -c "import time; time.sleep({seconds})"'


def assert_each_step_once(ran, server, tasks):
    assert ran.status == 0, ran.output
    assert [(each["task"], each["attempt"], each["verdict"]) for each in ran.reviews] == [
        (task, 1, "pass") for task in tasks
    ]
    accepted = [event["task"] for event in ran.events("transition") if event["data"]["trigger"] == "pass"]
    assert sorted(accepted) == tasks
    keys = Counter(event["key"] for kind in ("model", "tool", "gate") for event in ran.events(kind))
    assert max(keys.values()) == 1
    assert len(server.requests) == len(ran.events("model"))


def test_killing_a_worker_and_then_the_orchestrator_changes_nothing(machines, serve, authority):
    desk, scripts = machines["desk"], modules(a="", b="", c="ab")
    local_server = serve(Team(**scripts | {"coder": with_tools(scripts["coder"], lambda task: sleep(0))}))
    local = desk.run("build", IDEA, "--yes", *flags(local_server), "--out", desk.folder / "local")
    assert local.status == 0, local.output

    workers, naps = form_cluster(machines, authority), {"Ta": 11, "Tb": 0, "Tc": 12}
    server = serve(Team(**scripts | {"coder": with_tools(scripts["coder"], lambda task: sleep(naps[task]))}))
    build = desk.start("build", IDEA, "--yes", *flags(server))

    victim, family = sleeper(workers, 11)
    workers[victim].kill()
    until(lambda: all_gone(family) and not machines[victim].attempts(), 8)  # sooner than the sleep would end

    survivor, family = sleeper(workers, 12)
    build.kill()
    until(lambda: all_gone(family) and not machines[survivor].attempts(), 8)

    ran = desk.run("resume", "--json")
    assert_each_step_once(ran, server, ["Ta", "Tb", "Tc"])
    assert any("worker was lost" in note for note in notes(ran))
    assert files_of(ran) == files_of(local) and results(ran) == results(local)
    assert len(server.requests) == len(local_server.requests)


def test_a_worker_that_is_cut_off_is_fenced_and_the_reply_on_its_way_is_kept(machines, serve, authority):
    workers = form_cluster(machines, authority, lease_seconds=15)
    cut = {}

    def coder(seen):
        if seen.tool_results:
            return "Done."
        [name] = [name for name in workers if machines[name].attempts()]
        cut.update(name=name, family=descendants(workers[name]))
        ip("-n", space("switch"), "link", "set", "dev", name, "down")
        time.sleep(20)  # so the answer comes when both sides have given up
        return Say(calls=[("file_write", {"path": "calc.py", "content": ADD})])

    server = serve(Team(coder=coder))
    build = says(machines["desk"].start("build", IDEA, "--yes", *flags(server)), "worker was lost")
    assert cut["family"] and until(lambda: all_gone(cut["family"]), 30)
    ip("-n", space("switch"), "link", "set", "dev", cut["name"], "up")

    ran = ended(build)
    assert_each_step_once(ran, server, ["T1"])
    assert len(asked(server, "coder")) == 2 and (ran.project / "calc.py").read_text() == ADD
    assert not machines[cut["name"]].attempts()
