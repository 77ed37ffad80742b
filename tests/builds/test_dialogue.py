import json
import os
import pty

import pytest

from tests.support.server import ModelServer
from tests.support.team import IDEA, Team, asked, brief, build, flags, hive
from tests.support.terminal import read_until


def test_a_dialogue_of_several_turns_in_a_terminal(quick, forks):
    drafts = [brief(questions=["Which \x1b]0;owned\x07numbers?"]), brief(questions=["And strings?"]), brief()]
    terminal, device = pty.openpty()
    with ModelServer(Team(architect=drafts)) as server:
        process = forks.start("build", IDEA, *flags(server), terminal=device)
        screens = ""
        for prompt, answer in (
            ("Your answer", "Any.\n"),
            ("Your answer", "No strings.\n"),
            ("Enter to build", "\n"),
        ):
            screens += read_until(terminal, prompt)
            os.write(terminal, answer.encode())
        screens += read_until(terminal, "Evidence")
        ran = process.finish()
    os.close(terminal)
    os.close(device)

    assert ran.status == 0
    assert json.loads((ran.workspace / "project_brief.json").read_text())["confirmed_by"] == "user"
    assert all(text in asked(server, "coder")[0].text for text in ("Any.", "No strings.", "And strings?"))
    assert "Which numbers?" in screens
    assert "owned" not in screens
    assert "EXECUTING" in screens
    assert "attempt 1" in screens


def test_yes_records_assumptions_and_the_architects_examples_are_not_the_users(quick):
    draft = brief(questions=["Floats?"], assumptions=["Two arguments"], examples=[">>> add(1, 1)\n3"])
    with ModelServer(Team(architect=draft)) as server:
        ran = build(server)
    assert (ran.status, ran.json["checks"]) == (0, {})
    assert "assumed: Two arguments" in ran.stderr
    assert "Floats?" in ran.json["brief"]["assumptions"][1]


@pytest.mark.heavy
def test_a_detached_build_relays_its_questions_through_status(quick):
    with ModelServer(Team(architect=[brief(questions=["Floats?"]), brief()])) as server:
        started = hive("build", "-", "--detach", *flags(server), stdin=IDEA)
        assert started.status == 0
        waiting = hive("status", started.json["build"], "--wait")
        assert waiting.status == 3
        assert "Floats?" in waiting.stdout
        assert hive("resume", "--answer", "Yes, floats.", "--yes", "--detach").status == 0
        assert hive("status", "--wait", "--timeout", "0").status == 5
        assert hive("status", "--wait").status == 0
    assert hive("resume", "--answer", "late").status == 2
