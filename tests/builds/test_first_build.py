import json
import os
import subprocess
import sys
import threading

import pytest

from tests.support.server import ModelServer, Say, Status
from tests.support.team import (
    ADD,
    EXAMPLES,
    IDEA,
    TEST_ADD,
    Team,
    asked,
    brief,
    build,
    configure,
    files,
    flags,
    git,
    hive,
    modules,
    plan,
    task,
)


@pytest.mark.heavy
def test_an_idea_becomes_an_installed_and_tested_repository(installs, tmp_path):
    program = ADD + "\n\ndef main():\n    import sys\n\n    print(add(*map(int, sys.argv[1:])))\n"
    idea = EXAMPLES + "\n$ calc 20 22\n42\n"
    with ModelServer(Team(coder=files({"calc.py": program}))) as server:
        ran = build(server, idea, "--out", tmp_path / "out", "--check", "calc 1 1 | grep 2")

    assert (ran.status, ran.json["state"], ran.project) == (0, "DONE", tmp_path / "out")
    assert [seen.role for seen in server.requests] == [
        "architect",
        "planner",
        "tester",
        "coder",
        "reviewer",
        "verifier",
    ]
    assert [seen.task or "" for seen in server.requests] == ["", "", "T1", "T1", "T1", ""]
    assert all(idea.strip() in seen.text for seen in server.requests)
    assert "return a + b" not in asked(server, "tester")[0].text
    assert git(ran.project, "log", "--format=%s") == "Write calc"
    assert git(ran.project, "status", "--porcelain") == ""
    assert "calc 20 22" in (ran.project / "README.md").read_text()
    assert 'calc = "calc:main"' in (ran.project / "pyproject.toml").read_text()
    own_run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=ran.project, capture_output=True, text=True
    )
    assert "3 passed" in own_run.stdout
    assert ran.json["requirements"][0]["tests"] == ["tests/test_calc.py::test_add"]
    assert len(ran.json["checks"]) == 4
    assert all(ran.json["checks"].values())
    for text in (str(ran.project), "calc 20 22", "test_add", f"{ran.json['tokens']:,} tokens"):
        assert text in ran.stderr

    assert hive("status", "--json").json["state"] == "DONE"
    assert ran.json["build"] in hive("list").stdout
    assert hive("resume").status == 0  # the server is gone, and is not needed


def test_a_task_starts_once_its_own_dependencies_are_accepted_and_sees_only_their_work(quick):
    scripts, c_started = modules(a=[], b=[], c=["a"]), threading.Event()

    def coder(seen):
        if seen.task == "Tc":
            if not seen.tool_results:
                return Say(calls=[("list_dir", {})])
            c_started.set()
        if seen.task == "Tb":
            assert c_started.wait(60), "Tc waited for a task that it does not depend on"
        return scripts["coder"](seen)

    with ModelServer(Team(**scripts | {"coder": coder})) as server:
        ran = build(server)

    assert ran.status == 0
    listing = asked(server, "coder", "Tc")[-1].tool_results[0]
    assert "ma.py" in listing
    assert "mb.py" not in listing
    assert len(git(ran.project, "log", "--format=%s").splitlines()) == 3


@pytest.mark.heavy
def test_an_example_that_spans_tasks_is_not_held_against_the_first(quick):
    idea = ">>> import ma, mb\n>>> ma.value() + mb.value()\n'ab'"
    with ModelServer(Team(**modules(a=[], b=["a"]))) as server:
        ran = build(server, idea)
    assert [review["verdict"] for review in ran.reviews] == ["pass", "pass"]
    assert list(ran.json["checks"].values()) == [True]


def test_the_coder_works_with_files_and_a_shell(quick):
    steps = [
        Say(calls=[("file_write", {"path": "calc.py", "content": ADD.replace("+", "-")})]),
        Say(calls=[("shell_exec", {"command": "python -m pytest -q"})]),
        Say(
            calls=[
                ("file_edit", {"path": "calc.py", "old_text": "-", "new_text": "+"}),
                ("shell_exec", {"command": "git status -s | sort"}),
            ]
        ),
        "Done. Use it like this:\n```python\nfrom calc import add\n```",
    ]
    tester = [Say(calls=[("file_write", {"path": "tests/test_calc.py", "content": TEST_ADD})]), "Done."]
    with ModelServer(Team(coder=steps, tester=tester)) as server:
        ran = build(server)

    assert (ran.project / "calc.py").read_text() == ADD
    results = asked(server, "coder")[-1].tool_results
    assert "1 failed" in results[1]
    assert "calc.py" in results[3]
    assert len(ran.events("tool")) == 5


def test_a_new_folder_makes_a_role_that_the_planner_can_assign(quick, hermes_home):
    for path, text in {
        "profiles/poet/config.yaml": "description: writes rhyming code\nmodel: verse-1\n",
        "agents/poet/soul.md": "You are a poet.",
        "agents/constitution.md": "Never use tabs.",
    }.items():
        (hermes_home / "hive" / path).parent.mkdir(parents=True, exist_ok=True)
        (hermes_home / "hive" / path).write_text(text)
    with ModelServer(Team(planner=plan(task(role="poet")), poet=files({"calc.py": ADD}))) as server:
        configure(hermes_home, model={"model": "plain", "base_url": server.url})
        assert hive("build", IDEA, "--yes").status == 0

    assert "writes rhyming code" in asked(server, "planner")[0].text
    assert "You are a poet." in asked(server, "poet")[0].text
    assert all("Never use tabs." in seen.text for seen in server.requests)
    assert {seen.role for seen in server.requests if seen.body["model"] == "verse-1"} == {"poet"}


@pytest.mark.parametrize("wire", ["responses", "messages"])
@pytest.mark.heavy
def test_a_build_runs_over_the_other_wire_formats(quick, hermes_home, wire):
    coder = [Say(calls=[("file_write", {"path": "calc.py", "content": ADD})]), "Done."]
    with ModelServer(Team(coder=coder)) as server:
        url = server.url if wire == "responses" else server.url.removesuffix("/v1")
        configure(hermes_home, model={"model": "m", "base_url": url, "wire": wire})
        assert hive("build", IDEA, "--yes").status == 0
    assert {seen.wire for seen in server.requests} == {wire}


def test_a_ready_brief_skips_the_architect_and_its_examples_are_checks(quick, tmp_path):
    ready = brief(examples=[">>> add(2, 2)\n4"])
    (tmp_path / "brief.json").write_bytes(
        b"\xef\xbb\xbf" + json.dumps(ready, indent=1).replace("\n", "\r\n").encode()
    )
    with ModelServer(Team()) as server:
        ran = hive("build", "--brief", tmp_path / "brief.json", *flags(server))
    assert (ran.status, ran.triggers[0], asked(server, "architect")) == (0, "ready_brief", [])
    assert ran.json["checks"] == {">>> add(2, 2)": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "  \n"], "is empty"),
        (["build"], "is empty"),
        (["build", "--file", "missing.md"], "Cannot read missing.md"),
        (["build", "--file", "binary"], "not UTF-8"),
        (["build", "--file", "/dev/zero"], "longer than"),
        (["build", "x" * 200_001], "longer than 200,000"),
        (["build", ">>> f(1)\n2\n" * 501], "more than 500 examples"),
        (["build", "idea", "--file", "binary"], "not both"),
        (["build", "--brief", "full/mine.txt"], "not a valid brief"),
        (["build", "idea", "--out", "full"], "not an empty folder"),
        (["build", "idea", "--out", "binary/inside"], "not a folder"),
        (["build", "idea", "--in", "full"], "git init"),
        (["build", "idea", "--in", "nowhere"], "not a folder"),
        (["build", "idea", "--engine", "steam"], "no engine 'steam'"),
        (["build", "idea", "--engine", "codex"], "was not found"),
        (["build", "idea", "--stack", "cobol"], "no stack 'cobol'"),
        (["build", "idea", "--check", " "], "--check is empty"),
        (["resume", "nothing"], "no build 'nothing'"),
        (["resume"], "no build yet"),
        (["change", "more"], "no build yet"),
        (["change", "more", "--check", " "], "--check is empty"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_gets_one_message_and_changes_nothing(
    arguments, message, tmp_path, hermes_home, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "full").mkdir()
    (tmp_path / "full/mine.txt").write_text("mine")
    (tmp_path / "binary").write_bytes(b"\xff\xfe\x80")
    with ModelServer([]) as server:
        ran = hive(*arguments, *flags(server))
    assert ran.status == 2
    assert message in ran.stderr
    assert ran.stderr.count("hive:") == 1
    assert ran.json["state"] is None
    assert [path.name for path in (tmp_path / "full").iterdir()] == ["mine.txt"]
    assert not list(hermes_home.glob("hive/workspaces/*"))


def test_a_new_build_clears_away_old_drafts_of_killed_ones(quick, hermes_home):
    old, recent = (hermes_home / f"hive/workspaces/.20260101-000000-{name}" for name in ("aaaa", "bbbb"))
    for draft in (old, recent):
        draft.mkdir(parents=True)
    os.utime(old, (0, 0))
    with ModelServer([]) as server:
        build(server, IDEA, "--budget-tokens", "1")
    assert (old.exists(), recent.exists()) == (False, True)


def test_a_wrong_key_or_a_dead_server_stops_the_build_resumably(quick):
    with ModelServer([Status(401, "bad key")]) as server:
        refused = build(server)
    unreachable = hive("resume", "--json")
    assert (refused.status, refused.json["project"]) == (4, None)
    assert "HIVE_API_KEY" in refused.stderr
    assert (unreachable.status, unreachable.json["state"]) == (4, "ARCHITECTING")
    assert server.url.split("/")[2] in unreachable.stderr


def test_without_a_sandbox_nothing_runs_until_the_user_consents(quick, monkeypatch):
    monkeypatch.setattr("hive.entry.preflight.find_sandbox", lambda backend: None)
    with ModelServer(Team()) as server:
        refused = build(server)
        assert (refused.status, server.requests) == (2, [])
        assert "--no-sandbox" in refused.stderr
        assert build(server, IDEA, "--no-sandbox").status == 0
