import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hive
from hive.errors import Interrupted
from hive.workspace import processes
from hive.workspace.processes import KillSwitch, kill_all, scrubbed_environment
from hive.workspace.sandbox import UNCONFINED, Policy, toolchain_paths
from tests.support.sandboxes import EVERY, processes_marked, python, sandbox_named, wait_until

# Leaves a grandchild in a session of its own, deaf to SIGTERM and holding the output pipes.
DAEMON = """
import os, signal, sys, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open("ready", "w").close()
        time.sleep(60)
    os._exit(0)
while not os.path.exists("ready"):
    time.sleep(0.01)
print("started", flush=True)
time.sleep(float(sys.argv[1]))
"""

every_backend = pytest.mark.parametrize("sandbox", EVERY, indirect=True)


@pytest.fixture
def sandbox(request):
    return sandbox_named(getattr(request, "param", "none"))


@pytest.fixture
def run(sandbox, tmp_path):
    def run(argv, stdin=None, env=None, watch=None, **limits):
        policy = Policy(writable=(tmp_path,), readable=toolchain_paths(sys.executable), **limits)
        environment = {"PATH": "/usr/bin:/bin", **(env or {})}
        return sandbox.run(argv, cwd=tmp_path, env=environment, policy=policy, stdin=stdin, watch=watch)

    return run


@pytest.fixture
def marker():
    return uuid.uuid4().hex


@every_backend
def test_streams_and_status_come_back(run):
    finished = run(["sh", "-c", r"printf 'out\377' > /dev/stdout; echo err >&2; exit 3"])
    assert (finished.code, finished.output, finished.ok) == (3, "out\ufffd\nerr\n", False)
    assert run(["sh", "-c", "kill -TERM $$"]).code == 143


@every_backend
def test_a_missing_program_is_127(run):
    finished = run(["no-such-program"])
    assert finished.code == 127
    assert "no-such-program" in finished.stderr


@every_backend
def test_a_command_needs_no_access_to_hives_own_python(sandbox, tmp_path):
    assert sandbox.run(["true"], cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}, policy=Policy()).ok


@every_backend
def test_the_environment_is_exactly_the_one_given(run, monkeypatch, tmp_path):
    monkeypatch.setenv("OTHER", "inherited")
    lines = set(run(["env"], env={"WORDS": "a 'b' $c 字", "EMPTY": ""}).stdout.splitlines())
    expected = {"PATH=/usr/bin:/bin", f"PWD={tmp_path}", "WORDS=a 'b' $c 字", "EMPTY="}
    assert {line for line in lines if not line.startswith(("SHLVL=", "_="))} == expected


@every_backend
def test_stdin_is_closed_unless_given(run):
    assert run(["cat"]).ok
    assert run(["cat"], stdin="").ok
    assert run(["cat"], stdin="字" * 200_000).stdout == "字" * 200_000
    assert run(["true"], stdin="unread" * 200_000).ok


@every_backend
def test_no_descriptor_or_ignored_signal_is_inherited(run):
    assert run(["ls", "/proc/self/fd"]).stdout.split() == ["0", "1", "2", "3"]  # 3 is the listing itself
    assert run(["sh", "-c", "yes | head -1"]).output == "y\n"


@pytest.mark.parametrize(
    ("argv", "env"),
    [([], {}), ([""], {}), (["echo", "a\0"], {}), (["echo", "\ud800"], {}), (["true"], {"=": ""})],
)
def test_a_malformed_command_is_a_result_and_not_a_crash(run, argv, env):
    assert run(argv, env=env).code == 126


def test_a_missing_working_folder_is_named(tmp_path):
    assert "gone" in UNCONFINED.run(["true"], cwd=tmp_path / "gone", env={}, policy=Policy()).stderr


def test_long_output_keeps_its_head_and_tail(run):
    finished = run(["sh", "-c", "echo first; head -c 30000000 /dev/zero; echo last"], output_bytes=1000)
    assert finished.ok and finished.truncated
    assert finished.stdout.startswith("first\n") and finished.stdout.endswith("last\n")
    assert f"{30_000_011 - 1000} bytes left out" in finished.stdout
    assert len(finished.stdout) < 1100


def test_endless_output_does_not_hold_off_the_deadline(run):
    assert run(["yes"], seconds=0.3, output_bytes=100).timed_out


@every_backend
def test_a_silent_command_that_computes_is_a_loop(run, monkeypatch):
    monkeypatch.setattr(processes, "_WAIT_FACTOR", 1000)
    # The work is done by children that are gone before any survey sees them.
    finished = run(["sh", "-c", "echo start; while :; do /bin/true; done"], silence_seconds=0.2)
    assert (finished.hang, finished.timed_out, finished.stdout) == ("loop", True, "start\n")


def test_a_silent_command_that_does_nothing_is_a_wait(run):
    finished = run(["sleep", "60"], silence_seconds=0.2)
    assert (finished.hang, finished.timed_out) == ("wait", True)
    assert finished.longest_silence >= 1


def test_output_holds_off_the_silence_limit_but_not_the_overall_one(run):
    finished = run(["yes"], silence_seconds=0.3, seconds=1.6, output_bytes=100)
    assert (finished.hang, finished.timed_out) == ("", True)


@pytest.mark.parametrize(
    ("clock", "processor", "verdict"),
    [(49, 9, ""), (9, 49, ""), (10, 10, "loop"), (50, 9, "wait"), (50, 10, "loop")],
)
def test_neither_a_busy_machine_nor_many_cores_make_a_loop(clock, processor, verdict):
    silence = processes._Silence(0)
    silence.judge(0, 0, 10)
    assert silence.judge(100, 100, 1000) == ""
    silence.end(100)
    silence.judge(100, 100, 10)
    assert silence.judge(100 + clock, 100 + processor, 10) == verdict
    assert silence.longest == 100


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_the_watcher_gets_the_last_line_as_plain_text(run, tmp_path):
    def watch(line):
        if line == "2 of 3":
            (tmp_path / "seen").touch()

    script = r"printf 'first\n1 of 3\r\033[32m2 of 3\033[0m\n\n' >&2; until [ -e seen ]; do sleep 0.05; done"
    assert run(["sh", "-c", script], watch=watch, seconds=30).ok


@every_backend
def test_nothing_survives_a_normal_exit(run, marker):
    finished = run(python(DAEMON, 0, marker))
    assert (finished.ok, finished.stdout) == (True, "started\n")
    assert not processes_marked(marker)


@every_backend
def test_nothing_survives_a_timeout(run, marker):
    finished = run(python(DAEMON, 60, marker), seconds=1)
    assert finished.timed_out and not finished.ok
    assert not processes_marked(marker)


@every_backend
def test_kill_all_interrupts_from_another_thread(run, marker, tmp_path):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, python(DAEMON, 60, marker))
        wait_until((tmp_path / "ready").exists)
        kill_all()
        with pytest.raises(Interrupted):
            running.result()
    assert not processes_marked(marker)
    assert run(["true"]).ok


def test_a_kill_switch_ends_only_its_own_commands(run, tmp_path):
    switch = KillSwitch()

    def armed():
        with switch.armed():
            return run(["sh", "-c", "touch armed; sleep 60"])

    with ThreadPoolExecutor() as pool:
        doomed = pool.submit(armed)
        other = pool.submit(run, ["sh", "-c", "touch other; until [ -e go ]; do sleep 0.02; done"])
        wait_until(lambda: (tmp_path / "armed").exists() and (tmp_path / "other").exists())
        switch.pull()
        assert isinstance(doomed.exception(), Interrupted)
        (tmp_path / "go").touch()
        assert other.result().ok
    with pytest.raises(Interrupted):
        armed()


@pytest.mark.parametrize("name", EVERY)
def test_nothing_survives_sigkill_of_hive_itself(name, marker, tmp_path):
    found = sandbox_named(name)
    program = f"""
import sys
from pathlib import Path
from hive.workspace.sandbox import *
sandbox = find_sandbox({found.name!r})
if {name.endswith("-alone")}:
    sandbox.namespaces = False
policy = Policy(writable=(Path.cwd(),), readable=toolchain_paths(sys.executable))
sandbox.run({python(DAEMON, 60, marker)!r}, cwd=Path.cwd(), env={{}}, policy=policy)
"""
    env = {**os.environ, "PYTHONPATH": str(Path(hive.__file__).parent.parent)}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=env) as owner:
        wait_until((tmp_path / "ready").exists)
        assert processes_marked(marker)
        owner.kill()
    wait_until(lambda: not processes_marked(marker))


@every_backend
def test_one_process_cannot_pass_the_memory_limit(run):
    assert run(python("bytearray(20 << 20)"), memory_mb=100).ok
    assert "MemoryError" in run(python("bytearray(200 << 20)"), memory_mb=100).stderr


@every_backend
def test_several_processes_cannot_pass_it_together(run):
    code = "import os, time; os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep(60)"
    finished = run(python(code), memory_mb=100, seconds=30)
    assert "more than 100 MB" in finished.stderr
    assert not finished.ok and not finished.timed_out


def test_pages_that_forked_workers_share_count_once(run):
    code = "import os, time; held = b'x' * (50 << 20); os.fork(); os.fork(); time.sleep(0.7)"
    assert run(python(code), memory_mb=100).ok


def test_too_many_processes_are_killed(run, monkeypatch):
    monkeypatch.setattr(processes, "MAX_PROCESSES", 5)
    finished = run(["sh", "-c", "for n in 1 2 3 4 5 6; do sleep 60 & done; wait"], seconds=30)
    assert "more than 5 processes" in finished.stderr


def test_credentials_are_scrubbed_and_the_rest_is_kept(monkeypatch):
    secret = "X_API_KEY GITHUB_TOKEN A_SECRET DB_PASSWORD PGPASSWORD OPENAI_ORG ANTHROPIC_BASE_URL my_key"
    harmless = ["LANG", "TOKENIZERS_PARALLELISM", "KEYBOARD", "GIT_AUTHOR_NAME", "PWD"]
    for name in [*secret.split(), *harmless]:
        monkeypatch.setenv(name, "value")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hunter2@localhost/db")
    kept = scrubbed_environment()
    assert not kept.keys() & {*secret.split(), "DATABASE_URL"}
    assert kept.keys() >= {*harmless, "PATH"}
