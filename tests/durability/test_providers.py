"""A provider that misbehaves, seen through a whole build: it never costs an attempt."""

import json

import pytest

from hive.models import connection
from tests.support.server import Blank, Cut, ErrorInside, Hangup, KeepAlives, ModelServer, Say, Stall, Status
from tests.support.team import ADD, IDEA, WRONG_ADD, Team, asked, build, configure, files, git, hive

CODE = files({"calc.py": ADD})


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PAUSE", dict.fromkeys(connection.FIRST_PAUSE, 0.01))


def attempts(ran):
    return [task["attempts"] for task in ran.json["tasks"]]


def message(ran):
    (line,) = (line for line in ran.stderr.splitlines() if line.startswith("hive: "))
    return line


def test_passing_faults_are_waited_out():
    team, limited = Team(), Status(429, "Slow down.", {"Retry-After": "0.2"})
    for role, faults in {
        "architect": [Status(500), Hangup()],
        "planner": [ErrorInside(), KeepAlives()],
        "tester": [Blank(), Cut(), Status(529)],
        "coder": [limited] * 3,
    }.items():
        team.scripts[role] = [*faults, team.scripts[role]]
    with ModelServer(team) as server:
        ran = build(server)
    assert (ran.status, attempts(ran)) == (0, [1]), ran.output
    waits = [event for event in ran.events("note") if "is limiting requests" in event["summary"]]
    assert len(waits) == 3 and waits[2]["time"] - waits[0]["time"] >= 0.4


def test_a_reply_that_stalls_halfway_is_asked_for_again(hermes_home):
    configure(hermes_home, requests={"local_deadline_seconds": 6})
    with ModelServer(Team(coder=[Stall(), CODE])) as server:
        ran = build(server)
    assert (ran.status, attempts(ran)) == (0, [1]) and "stalled. Asking again" in ran.stderr


@pytest.mark.heavy
def test_lasting_faults_stop_the_build_where_it_is():
    faults = {
        "no credit or quota left": Status(402, "Insufficient Balance"),
        "still limiting requests": Status(429),
        "gave no usable reply": ErrorInside(),
        "only empty replies": Blank(),
        "Even the shortest prompt is too long": Status(400, "prompt is too long"),
    }
    with ModelServer(team := Team(coder=Status(503))) as server:
        assert build(server).status == 4
        for words, team.scripts["coder"] in faults.items():
            ran = hive("resume", "--json")
            assert (ran.status, ran.json["state"], attempts(ran)) == (4, "EXECUTING", [1])
            assert words in message(ran) and words in hive("status").stdout
        team.scripts["coder"] = CODE
        ran = hive("resume", "--json")
    assert (ran.status, attempts(ran), len(asked(server, "tester"))) == (0, [1], 1)


def test_a_refused_key_is_named_at_once_and_nothing_is_delivered(hermes_home, monkeypatch, tmp_path):
    monkeypatch.setenv("GATEWAY_KEY", "sk-test-0123456789")
    with ModelServer(lambda seen: Status(401, "Incorrect key: sk-test-0123456789")) as server:
        configure(
            hermes_home, model={"model": "scripted", "base_url": server.url, "api_key_env": "GATEWAY_KEY"}
        )
        ran = hive("build", IDEA, "--yes", "--json", "--out", tmp_path / "out")
    assert (ran.status, len(server.requests), ran.json["project"]) == (4, 1, None)
    assert "GATEWAY_KEY" in message(ran) and "0123456789" not in ran.output
    assert not (tmp_path / "out").exists() and not (hermes_home / "hive/projects").exists()


def test_a_model_that_gives_only_blanks_or_prose_is_given_up_on_and_can_be_replaced():
    with ModelServer(lambda seen: Blank()) as server:
        ran = build(server)
    assert (ran.status, len(server.requests)) == (4, 3) and "choose another model" in message(ran)

    with ModelServer(lambda seen: "Certainly! Let me think about that.") as server:
        ran = hive("resume", "--json", "--base-url", server.url)
    assert (ran.status, len(server.requests)) == (1, 3)
    assert "The Architect gave no valid brief" in ran.stderr and "hive resume" in ran.stderr
    saved = [event["data"]["reply"]["message"]["content"] for event in ran.events("model")]
    assert saved == ["Certainly! Let me think about that."] * 3

    with ModelServer(Team()) as server:
        assert hive("resume", "--base-url", server.url).status == 0


@pytest.mark.parametrize(
    "is_listed", [pytest.param(False, marks=pytest.mark.heavy), pytest.param(True, marks=pytest.mark.slow)]
)
def test_prompts_fit_a_small_context_whatever_the_project_and_its_tests_hold(tmp_path, is_listed):
    (repository := tmp_path / "mine").mkdir()
    (repository / "requirements.txt").touch()
    (repository / "calc.py").write_text("".join(f"LIMIT_{n} = {n}\n" for n in range(2200)))
    (repository / "node_modules").mkdir()
    for number in range(300):
        (repository / f"node_modules/package_number_{number}.js").write_text(f"export const n = {number};\n")
    git(repository, "init")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Start")

    def edit(old, new):
        return files({"calc.py": f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"})

    noisy = 'print("noise " * 900_000)\nimport os; os._exit(1)\n'
    coder = [edit("LIMIT_0 = 0\n", "LIMIT_0 = 0\n" + ADD + noisy), edit(noisy, "")]
    pages = {} if is_listed else {"/v1/models": {"data": []}}
    with ModelServer(Team(coder=coder), context_tokens=4000, pages=pages) as server:
        ran = build(server, IDEA, "--in", repository)
    assert (ran.status, attempts(ran)) == (0, [2]), ran.output
    assert "noise" in asked(server, "coder")[-1].text
    sizes = [(len(seen.text) + len(json.dumps(seen.body.get("tools", [])))) // 4 for seen in server.requests]
    assert sum(size > 4000 for size in sizes) == (not is_listed)


@pytest.mark.heavy
def test_a_server_that_truncates_silently_is_exposed():
    team = Team(coder=[files({"calc.py": WRONG_ADD}), CODE])
    with ModelServer(lambda seen: Say(team(seen), input_tokens=min(len(seen.text) // 4, 2048))) as server:
        ran = build(server, IDEA + " It must be exact." * 1200)
    assert ran.stderr.count("truncated a prompt: it read 2048") == 1 and "OLLAMA_CONTEXT_LENGTH" in ran.stderr
    assert "truncated a prompt" in hive("log").stdout
