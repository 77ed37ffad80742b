import json
import shutil
from types import SimpleNamespace

import pytest

from hive.cli.doctor import machine
from hive.settings.paths import hive_home, settings_file
from tests.support.server import ModelServer, Status
from tests.support.upkeep import hive, write

KEY = "sk-0123456789abcdefghijklmn"


@pytest.fixture
def point_at(hermes_home):
    def point_at(server):
        write(hermes_home / ".env", f"MINE={KEY}")
        config = f"model: {{default: mock, provider: custom, base_url: '{server.url}', api_key: '${{MINE}}'}}"
        write(hermes_home / "config.yaml", config)
        hive("init")
        write(settings_file(), {"memory": {"backend": "tfidf"}})

    return point_at


def failures(*flags):
    result = hive("doctor", "--json", *flags)
    report = json.loads(result.stdout)
    assert KEY not in result.output
    assert (result.exit_code == 0) == report["ok"]
    failed = [check for check in report["checks"] if check["status"] == "fail"]
    assert all(check["fix"] for check in failed)
    return {check["check"]: f"{check['detail']} $ {check['fix']}" for check in failed}


def test_a_healthy_home_passes_with_one_tiny_request(point_at):
    with ModelServer(["OK"]) as server:
        point_at(server)
        result = hive("doctor")
        assert failures("--offline") == {}
    assert result.exit_code == 0 and "sk-…klmn" in result.output and KEY not in result.output
    [request] = server.requests
    assert request.headers["Authorization"] == f"Bearer {KEY}" and len(request.text) < 50


def test_a_refused_key_fails_without_being_shown(point_at):
    with ModelServer([Status(401, f"Bad key {KEY}")]) as server:
        point_at(server)
        assert "refused the API key" in failures()["model"]


def test_every_failure_comes_with_its_command(hermes_home, monkeypatch, tmp_path):
    write(hermes_home / "config.yaml", "model: {provider: bedrock}")
    write(
        settings_file(),
        {"budget": {"tokens": 0}, "coder": {"engine": "codex"}, "sandbox": {"backend": "landlock"}},
    )
    write(hive_home() / "profiles/mine/config.yaml", "")
    write(hive_home() / "skill_registry.json", "{")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(machine, "find_sandbox", lambda backend: None)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    found = failures()
    expected = {
        "settings": "budget.tokens",
        "profiles": "agents/mine/soul.md",
        "model": "$ hive setup",
        "engines": "$ npm install",
        "git": "install",
        "sandbox": "landlock",
        "memory": "$ mv ",
        "skill": "$ hive init",
        "disk": "$ hive cleanup",
    }
    assert found.keys() == expected.keys()
    assert all(expected[name] in found[name] for name in found)


def test_a_key_that_hermes_would_hide_is_pointed_out(hermes_home, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    write(hermes_home / "config.yaml", "model: {provider: deepseek}")
    assert "Hermes hides DEEPSEEK_API_KEY" in hive("doctor", "--offline").output


def test_a_git_that_cannot_search_is_named(monkeypatch, tmp_path):
    assert machine.check_git(None)[0].status == "ok"
    write(tmp_path / "git", '#!/bin/sh\n[ "$1" = --version ] || exit 128\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "without PCRE" in machine.check_git(None)[0].detail
