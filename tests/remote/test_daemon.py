"""The real daemon at work for a loopback server, with a scripted team for a model."""

import json
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from hive.builds.queue import BuildQueue, QueueEntry
from hive.builds.store import all_builds
from hive.daemon.control import daemon_status
from hive.storage.locks import hold
from tests.remote.server import CAPABILITY, TOKEN
from tests.support.daemon import daemon_process, eventually, queue_states
from tests.support.repositories import repository
from tests.support.server import ModelServer, Say, Silence
from tests.support.team import (
    ADD,
    IDEA,
    PASS,
    WRONG_ADD,
    Team,
    asked,
    brief,
    configure,
    files,
    git,
    hive,
    plan,
    task,
)

SCRIPT = str(Path(__file__).parents[1] / "engines/scripted_engine.py")
ENGINE = {
    "command": [sys.executable, "-I", SCRIPT],
    "wires": ["chat"],
    "environment": {"MODEL_URL": "{url}", "MODEL_TOKEN": "{token}"},
    "readable": [SCRIPT],
    "result": {"text": "answer.text"},
}


@pytest.fixture
def team(server, hermes_home, quick):
    """Sets HIVE up for the server, with these scripts for its model. No secret may then be left anywhere."""

    @contextmanager
    def set_up(**scripts):
        with ModelServer(Team(**scripts)) as model:
            configure(
                hermes_home,
                model={"model": "scripted", "base_url": model.url},
                remote={"heartbeat_seconds": 0.2},
                memory={"enabled": False},
                engines={"mine": ENGINE},
            )
            assert hive("setup", "--server", server.url, "--token", TOKEN, "--enable", "mine").status == 0
            yield model
        stored = [path.read_bytes() for path in (hermes_home / "hive").rglob("*") if path.is_file()]
        for data in (*stored, *(seen.raw for seen in model.requests)):
            assert TOKEN.encode() not in data and CAPABILITY.encode() not in data

    return set_up


def after(event, reply):
    return lambda seen: event.wait(120) and reply


def roles(model):
    return [seen.role for seen in model.requests if seen.role != "verifier"]


ONCE_EACH = ["architect", "planner", "tester", "coder", "reviewer"]


@pytest.mark.heavy
def test_a_thread_asks_is_answered_and_gets_its_build(server, team, hermes_home):
    server.say("$ touch earlier")
    with team(architect=[brief(questions=["Floats too, @ada?"]), brief()]) as model, daemon_process():
        assert server.ask(f"@hive {IDEA} The key is {TOKEN}.").ended().status == "completed"
        assert roles(model) == ["architect"] and "(connected)" in hive("status").output
        assert server.ask("@hive --no-sandbox, and integers only").ended().status == "completed"
    question, done = server.replies()
    assert "1. Floats too, @\u200bada?" in question and done.startswith("## HIVE: DONE")
    assert str(hermes_home) not in done
    assert (
        "integers only" in asked(model, "coder")[0].text
        and "- ada: $ touch earlier" in asked(model, "coder")[0].text
    )
    [build] = all_builds()
    checkpoint = build.checkpoint()
    assert (checkpoint.options.checks, checkpoint.options.no_sandbox, checkpoint.brief.confirmed_by) == (
        [],
        False,
        "--yes",
    )
    assert (Path(checkpoint.project) / "calc.py").read_text() == ADD
    assert (
        sum(each["input_tokens"] + each["output_tokens"] for each in server.posted["stats"])
        == checkpoint.usage.total_tokens
    )
    assert server.registrations()[0]["supported_backends"] == ["mine", "hive"]


def test_a_task_becomes_a_build_whose_question_is_the_reply(server, team):
    with team(architect=brief(questions=["Floats too?"])) as model, daemon_process():
        assert server.ask(f"@hive {IDEA}").ended().status == "completed"
    [reply], [build] = server.replies(), all_builds()
    assert "1. Floats too?" in reply and (build.request.idea, roles(model)) == (IDEA, ["architect"])


@pytest.mark.heavy
def test_test_mode_answers_without_a_model(server, team):
    with team() as model:
        assert server.url in hive("start", "--test-mode").output
        try:
            server.ask("Hello there").ended()
        finally:
            hive("stop")
    assert server.replies() == ["[test-mode] @hive received — Hello there"]
    assert (model.requests, all_builds(), len(server.posted["stats"])) == ([], [], 1)


@pytest.mark.heavy
def test_a_command_in_a_message_runs_only_in_the_sandbox(server, team, hermes_home, tmp_path):
    command = f"touch {tmp_path}/escaped; cat {hermes_home}/.env; python -c 'import calc'"
    with team() as model, daemon_process():
        server.ask(f"{IDEA}\n\n$ {command}").ended()
        assert "DONE" in server.replies()[0] and "escaped" in json.dumps(
            hive("status", "--json").json["checks"]
        )
        configure(hermes_home, sandbox={"backend": "none"})
        before = len(model.requests)
        for backend in ("hive", "mine"):
            assert "only in a sandbox" in server.ask(f"{IDEA}\n\n$ {command}", "t2", backend).ended().error
    assert not (tmp_path / "escaped").exists() and len(model.requests) == before


@pytest.mark.heavy
def test_a_coding_cli_answers_from_the_sandbox(server, team, hermes_home):
    look = f"open('seen', 'a').write(str([os.path.exists({str(hermes_home / '.env')!r}), dict(os.environ)]) + '\\n')"
    with team(coder=[look, "done", look, "done", "done"]) as model, daemon_process():
        server.ask("Look around.", backend="mine", system_instruction=f"Be brief. {TOKEN}").ended()
        server.ask("Again.", backend="mine").ended()
        review = server.ask(
            "", backend="mine", task_type="artifact_review", artifact_context={"title": "Plan"}
        )
        refused = server.ask("Hi", backend="codex")
        assert "no backend codex" in refused.ended().error and review.review == "Finished."
    assert server.replies() == ["Finished."] * 2 and not all_builds()
    assert "Be brief." in model.requests[0].text and "- ada: Look around." in model.requests[2].text
    [seen] = hermes_home.glob("hive/remote/threads/*/files/seen")
    assert [line[:6] for line in seen.read_text().splitlines()] == ["[False"] * 2


@pytest.mark.heavy
def test_the_days_tokens_bound_all_threads_together(server, team, hermes_home):
    with team(coder=Say("pass", input_tokens=60_000)) as model:
        configure(hermes_home, remote={"daily_tokens": 100_000})
        with daemon_process():
            first, second = (server.ask("Go on for ever.", thread, "mine") for thread in ("t1", "t2"))
            assert "remote.daily_tokens" in second.ended().error and "budget is spent" in first.error
    assert len(model.requests) == 2


@pytest.mark.heavy
def test_no_message_raises_a_builds_budget(server, team, hermes_home):
    with team(architect=Say(json.dumps(brief()), input_tokens=90_000)) as model:
        configure(hermes_home, budget={"tokens": 80_000})
        with daemon_process():
            for text in (IDEA, "--budget-tokens 9000000"):
                assert "budget of 80,000 tokens" in server.ask(text).ended().error
            assert roles(model) == ["architect"]
            assert hive("resume", "--budget-tokens", 500_000).status == 0


@pytest.mark.heavy
def test_a_failed_build_takes_a_hint_and_a_finished_one_a_change(server, team, one_chance):
    def later(first, second):
        return lambda seen: second if "Add double" in seen.text else first(seen) if callable(first) else first

    test = "from twice import double\n\n\ndef test_double():\n    assert double(4) == 8\n"
    usual = Team().scripts
    scripts = {
        "architect": later(brief(), brief("double(n) is twice n")),
        "planner": later(plan(), plan(task("T1", "twice"))),
        "tester": later(usual["tester"], files({"tests/test_twice.py": test})),
        "coder": later(
            lambda seen: files({"calc.py": ADD if "Use plus" in seen.text else WRONG_ADD}),
            files({"twice.py": "def double(n):\n    return 2 * n\n"}),
        ),
    }
    with team(**scripts), daemon_process():
        ends = [server.ask(text).ended().status for text in (IDEA, "Use plus.", "Add double(n).")]
    assert ends == ["failed", "completed", "completed"]
    assert [reply.split("\n")[0] for reply in server.replies()] == ["## HIVE: FAILED", *["## HIVE: DONE"] * 2]
    assert [build.checkpoint().version for build in all_builds()] == [2]


@pytest.mark.heavy
def test_a_thread_changes_the_owners_repository(server, team, hermes_home, tmp_path):
    project = repository(tmp_path / "project", {"notes.py": "TITLE = 'Notes'\n"})
    with team():
        configure(hermes_home, remote={"repository": str(project), "build_backends": ["hermes"]})
        with daemon_process():
            server.ask(IDEA, backend="hermes").ended()
    branch = hive("status", "--json").json["branch"]
    assert f"`{branch}`" in server.replies()[0] and git(project, "show", f"{branch}:calc.py") == ADD.strip()


@pytest.mark.heavy
def test_a_task_is_not_claimed_while_local_builds_fill_its_cap(server, team, hermes_home):
    queue = BuildQueue(hermes_home / "hive")
    queue.workspace("local").mkdir(parents=True)
    with team(coder="done"):
        configure(hermes_home, daemon={"agent_caps": {"id-hive": 1}})
        lock = hold(queue.child_lock("local"))
        queue.add(QueueEntry("local", "id-hive", "elsewhere", "running"))
        with lock, daemon_process():
            waiting = server.ask("Hi", backend="mine")
            server.ask("Hi", "t2", "mine", agent="other").ended()
            assert waiting.steps == []
            queue.forget("local")
            assert waiting.ended().status == "completed"


@pytest.mark.heavy
@pytest.mark.parametrize("lease_lasts", [True, False])
def test_a_killed_daemon_and_a_dropped_connection_repeat_nothing(server, team, lease_lasts):
    with team(reviewer=after(may_pass := threading.Event(), PASS)) as model:
        with daemon_process():
            asking = server.ask(IDEA)
            eventually(lambda: asked(model, "reviewer"))
            server.hang_up()
            eventually(lambda: len(server.registrations()) == 2)
        may_pass.set()
        eventually(lambda: list(queue_states().values()) == ["done"])
        if not lease_lasts:
            server.expire(asking)
        with daemon_process():
            assert asking.ended().status == "completed"
    assert (roles(model), len(server.replies()), asking.attempt) == (ONCE_EACH, 1, 2 - lease_lasts)


@pytest.mark.heavy
@pytest.mark.parametrize("ending", ["lost claim", "hive stop"])
def test_a_lost_claim_stops_the_work_and_the_next_goes_on(server, team, ending):
    with team(reviewer=[Silence(), PASS]) as model, daemon_process():
        asking = server.ask(IDEA)
        eventually(lambda: asked(model, "reviewer") and "heartbeat" in asking.steps)
        if ending == "hive stop":
            hive("stop")
            with daemon_process():
                asking.ended()
        else:
            server.expire(asking, offer=False)
            eventually(lambda: list(queue_states().values()) == ["stopped"])
            assert not all_builds()[0].is_running() and not server.replies()
            server.send(asking.frame)
            asking.ended()
    assert (roles(model), len(all_builds())) == ([*ONCE_EACH, "reviewer"], 1)
    assert [reply[:13] for reply in server.replies()] == ["## HIVE: DONE"]


@pytest.mark.heavy
@pytest.mark.parametrize("server", [{"receipts": False}], indirect=True)
@pytest.mark.parametrize(
    "point", ["remote_claim.before", "remote_claim.after", "remote_reply.after", "remote_reply.before:2"]
)
def test_a_kill_at_each_of_the_daemons_records_leaves_one_reply(server, team, point):
    server.faults["reply"] = ["before", "after"]
    with team(coder="done") as model:
        asking = server.ask("Hi", backend="mine")
        with daemon_process(HIVE_FAULT=point) as daemon:
            assert daemon.wait(120) == -9
        server.expire(asking)
        with daemon_process():
            assert asking.ended().status == "completed"
    assert (server.replies(), len(model.requests)) == (["Finished."], 1)


@pytest.mark.heavy
@pytest.mark.parametrize("point", ["remote_start.after", "remote_result.before"])
def test_a_killed_job_takes_its_message_up_once(server, team, point, hermes_home):
    """Each of the first daemon's jobs dies at that point, until the next daemon takes over."""
    architect = [brief(questions=["Floats?"]), brief(questions=["Negatives?"]), brief()]
    with team(architect=architect) as model:
        for text in (IDEA, "No floats."):
            with daemon_process(HIVE_FAULT=point):
                asking = server.ask(text)
                eventually(lambda: any(e.crashes and e.state != "done" for e in daemon_status().queue))
            with daemon_process():
                asking.ended()
    assert (roles(model), len(all_builds())) == (["architect"] * 2, 1)
    assert ["Negatives?" in reply for reply in server.replies()] == [False, True]


@pytest.mark.heavy
def test_a_revoked_token_ends_the_connection_but_not_the_daemon(server, team):
    with team(), daemon_process() as daemon:
        eventually(server.registrations)
        server.token = "ahv_another_one"
        server.hang_up()
        eventually(lambda: "refuses the token" in daemon_status().remote.problem)
        assert daemon.poll() is None and "refuses the token" in hive("status").output
