import json
import os
import plistlib
import shutil
import subprocess
import sys

import pytest

from hive.daemon import login
from hive.daemon.awake import kept_awake
from hive.daemon.control import daemon_status, foreground_command, stop_daemon
from hive.daemon.presence import AlreadyRunning, log_path
from hive.daemon.queue.caps import Caps
from hive.settings.load import load_settings, save_settings
from hive.settings.paths import hive_home
from tests.support.daemon import eventually, hive, run_cycles

SYSTEMD_ANALYZE = shutil.which("systemd-analyze")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    yield tmp_path
    stop_daemon()


def test_start_serve_and_stop():
    hive("agents", "add", "ann")
    assert "not running" in hive("agents", "tell", "ANN", "Say hello")
    started = hive("start", "--test-mode")
    status = daemon_status()
    assert status.running and status.test_mode and f"pid {status.pid}" in started
    assert "already running" in hive("start", status=2)
    with pytest.raises(AlreadyRunning):
        run_cycles(1)
    eventually(lambda: "[test-mode] ann" in hive("agents", "show", "ann"))
    assert f"pid {status.pid}" in hive("stop")
    assert not daemon_status().running
    assert "not running" in hive("stop")
    log = log_path(hive_home()).read_text()
    assert log.count("The daemon started") == log.count("The daemon stopped") == 1


def test_a_daemon_that_cannot_start_says_why():
    hive_home().mkdir(parents=True)
    (hive_home() / "hive.db").write_text("damaged " * 50)
    assert "move it aside" in hive("start", status=1)


def test_status_writes_nothing_and_stays_light():
    script = "import sys, hive.daemon.control as c; c.daemon_status(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"hive.runtime", "pydantic", "openai"} & set(loaded)
    assert not hive_home().exists()


def test_the_environment_overrides_the_saved_caps(monkeypatch):
    assert Caps.from_settings(load_settings().daemon) == Caps(4, 3)
    save_settings({"daemon.max_concurrency": 8, "daemon.agent_concurrency": 2})
    monkeypatch.setenv("HIVE_MAX_CONCURRENCY", "6")
    monkeypatch.setenv("HIVE_AGENT_CONCURRENCY", "")
    assert Caps.from_settings(load_settings().daemon) == Caps(6, 2)
    for bad in ("0", "-1", "many"):
        monkeypatch.setenv("HIVE_AGENT_CONCURRENCY", bad)
        assert "HIVE_AGENT_CONCURRENCY" in hive("start", status=2)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["add", "../up"], "letters, digits"),
        (["add", "sub-1"], "sub-agents"),
        (["add", "ANN"], "already"),
        (["add", "bob", "--tools", "a2a,magic"], "`hive tools` lists them"),
        (["tell", "nobody", "Hi"], "hive agents list"),
        (["tell", "ann", " "], "empty"),
        (["tell", "ann", "x" * 100_001], "limit"),
        (["cancel", "ann", "goal-9"], "hive agents show"),
    ],
)
def test_mistakes_name_their_remedy(arguments, advice):
    hive("agents", "add", "ann")
    assert advice in hive("agents", *arguments, status=2)


def test_removing_an_agent_drops_its_work_and_frees_its_name():
    hive("agents", "add", "助手", "--role", "Helps\x1b[31m")
    hive("agents", "tell", "助手", "Once")
    hive("agents", "tell", "助手", "Often", "--every", "2")
    assert "助手  [goals: 1, schedules: 1]  Helps\n" in hive("agents", "list")
    hive("agents", "remove", "助手")
    assert "no agents" in hive("agents")
    hive("agents", "add", "助手")
    (entry,) = json.loads(hive("agents", "list", "--json"))["agents"]
    assert entry["goals"] == entry["schedules"] == []


def test_an_agent_can_have_every_toolkit_at_once():
    from hive.tools.catalog import TOOLKITS

    hive("agents", "add", "ann", "--tools", ",".join(TOOLKITS.keys() - {"mcp"}))
    hive("agents", "tell", "ann", "Go")
    run_cycles(1, test_mode=True)
    assert "[completed]" in hive("agents", "show", "ann")


@pytest.mark.skipif(not SYSTEMD_ANALYZE, reason="needs systemd")
def test_systemd_accepts_the_unit_and_it_holds_no_key(home, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(home / 'my "100%" home'))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    unit = login.enable("linux")
    verdict = subprocess.run([SYSTEMD_ANALYZE, "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0 and unit.name not in verdict.stdout + verdict.stderr
    assert "sk-secret" not in unit.read_text()
    link = unit.parent / "default.target.wants" / unit.name
    assert link.resolve() == unit
    hive("stop", "--not-at-login")
    assert not unit.exists() and not link.is_symlink()


def test_the_launchd_agent_runs_the_daemon_at_load(hermes_home):
    agent = plistlib.loads(login.enable("darwin").read_bytes())
    assert agent["RunAtLoad"] and agent["ProgramArguments"] == foreground_command()
    assert agent["EnvironmentVariables"]["HERMES_HOME"] == str(hermes_home)


def test_a_mac_is_kept_awake_or_warned(tmp_path, monkeypatch, caplog):
    with kept_awake("darwin"):
        assert "may sleep" in caplog.text
    seen = tmp_path / "seen"
    (tmp_path / "caffeinate").write_text(f'#!/bin/sh\necho "$$ $*" > {seen}\nexec sleep 600\n')
    (tmp_path / "caffeinate").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with kept_awake("darwin"):
        pid, *arguments = eventually(lambda: seen.exists() and seen.read_text().split())
    assert arguments == ["-s", "-w", str(os.getpid())]
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
