"""`hive setup`, `status` and `doctor` with a server."""

import socket
import sys

import pytest

from hive.settings.load import load_settings
from hive.settings.secrets import redactor
from tests.remote.server import TOKEN
from tests.support.team import configure, hive


def connect(server, *more):
    return hive("setup", "--server", server.url, "--token", TOKEN, *more)


def findings(*flags):
    ran = hive("doctor", "--json", *flags)
    assert TOKEN not in ran.output
    return [(each["status"], each["detail"]) for each in ran.json["checks"] if each["check"] == "server"]


@pytest.fixture
def only_the_server(monkeypatch):
    for check in ("models.check_models", "machine.check_browser", "files.check_memory"):
        monkeypatch.setattr(f"hive.cli.doctor.{check}", lambda *_, **__: [])


def test_setup_keeps_the_token_as_a_key(server, hermes_home):
    configure(hermes_home, engines={"mine": {"command": [sys.executable]}})
    ran = connect(server, "--enable", "mine", "--max-concurrency", 8)
    assert ran.status == 0 and "hive start" in ran.output and TOKEN not in ran.output
    assert [path.name for path in hermes_home.rglob("*") if path.is_file() and TOKEN in path.read_text()] == [
        ".env"
    ]
    assert (hermes_home / ".env").stat().st_mode & 0o777 == 0o600
    assert hive("setup", "--server", server.url + "/").status == 0
    settings = load_settings()
    assert (settings.remote.server, settings.remote.engines, settings.daemon.max_concurrency) == (
        server.url,
        ("mine",),
        8,
    )
    assert TOKEN not in redactor(settings)(f"Use {TOKEN}.")

    assert "--token" in hive("setup", "--server", server.url + "/other").output
    assert hive("setup", "--server", "none", "--enable", "none").status == 0
    assert (
        load_settings().remote == type(settings.remote)() and TOKEN not in (hermes_home / ".env").read_text()
    )


def test_a_token_that_reads_as_a_word_is_hidden_too(monkeypatch):
    monkeypatch.setenv("HIVE_REMOTE_TOKEN", "swordfish")
    assert "swordfish" not in redactor(load_settings())("It is swordfish.")


def test_what_cannot_work_is_not_saved(server, hermes_home):
    for arguments, said in [
        (["--token", TOKEN], "Add --server"),
        (["--server", server.url], "Add --token"),
        (["--server", "hive.test", "--token", TOKEN], "not a server's address"),
        (["--server", f"https://hive.test/?token={TOKEN}", "--token", TOKEN], "no token in it"),
        (["--server", "http://hive.test", "--token", TOKEN], "in the clear"),
        (["--server", server.url, "--token", f"{TOKEN}\nPATH=/tmp"], "not a backend token"),
        (["--server", server.url, "--token", TOKEN + "x"], "refuses the token"),
        (["--server", server.url + "/elsewhere", "--token", TOKEN], "HTTP 404"),
        (["--server", server.url, "--token", TOKEN, "--enable", "nothing"], "no engine nothing"),
        (["--server", server.url, "--token", TOKEN, "--enable", "codex"], "not installed"),
        (["--max-concurrency", 0], "--max-concurrency"),
    ]:
        ran = hive("setup", *arguments)
        assert (ran.status, said in ran.output, TOKEN in ran.output) == (2, True, False), ran.output
    assert not hermes_home.exists()


def test_status_lists_the_servers_queue_or_says_that_it_cannot(server):
    assert "Server" not in hive("status").output and hive("status", "--json").json["daemon"]["remote"] is None
    connect(server)
    server.ask("Hi", "t9")
    shown = hive("status").output
    assert (
        f"Server: {server.url} (not connected)" in shown and "task1  @hive  thread t9, waiting 0:0" in shown
    )
    assert "✓ hive " in shown and "- claude_code  not installed" in shown and "4 at once" in shown
    server.faults["tasks"] = ["before"]
    shown = hive("status").output
    assert "Queued on the server: unavailable" in shown and "503" in shown and TOKEN not in shown


def test_doctor_tries_the_token_the_socket_and_each_backend(server, hermes_home, only_the_server):
    assert findings() == []
    connect(server)
    assert findings() == [("ok", f"{server.url}, with the token ahv…NcV6"), ("ok", "hive: builds")]
    server.close_with = 4003
    assert "hive upgrade" in findings()[0][1]
    server.token = "ahv_another_one"
    assert "refuses the token" in findings()[0][1]
    remote = {"engines": ["bare"], "repository": str(hermes_home / "nowhere")}
    configure(hermes_home, remote=remote, sandbox={"backend": "none"}, engines={"bare": {"command": ["sh"]}})
    found = findings("--offline")
    assert [status for status, _ in found] == ["skip", "fail", "fail", "fail"]
    assert "no sandbox" in found[1][1] and "gateway" in found[2][1] and "nowhere" in found[3][1]


def test_a_server_that_is_down_is_saved_with_a_warning(only_the_server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ran = hive("setup", "--server", f"http://127.0.0.1:{unused.getsockname()[1]}", "--token", TOKEN)
        assert ran.status == 0 and "saved untried" in ran.stderr
        assert findings()[0][0] == "fail"
