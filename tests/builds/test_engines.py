"""Whole builds in which an external engine writes the code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import ModelServer, Say, Status
from tests.support.team import ADD, IDEA, Team, asked, build, configure, files, hive

ROOT = Path(__file__).parents[2]
SCRIPT = str(ROOT / "tests/engines/scripted_engine.py")
RECORD = {
    "command": [sys.executable, "-I", SCRIPT],
    "wires": ["chat"],
    "environment": {"MODEL_URL": "{url}", "MODEL_TOKEN": "{token}"},
    "readable": [SCRIPT],
    "result": {"text": "answer.text"},
}


def writes(path, text):
    return f"open({path!r}, 'w').write({text!r})"


def notes(ran):
    return "\n".join(event["summary"] for event in ran.events("note") + ran.events("input"))


def engines_used(ran):
    return [json.loads(path.read_text())["engine"] for path in sorted(ran.workspace.glob("results/T1-*"))]


def test_a_users_engine_faces_the_same_budget_and_scope_gate(quick, hermes_home):
    configure(hermes_home, engines={"mine": RECORD})
    cheat = writes("tests/test_calc.py", "def test_add():\n    assert True\n")
    script = [Say("pass", input_tokens=200_000), f"{writes('calc.py', ADD)}; {cheat}", "done"]
    with ModelServer(Team(coder=[*script, writes("calc.py", f"{ADD}# Again.\n"), "done"])) as server:
        stopped = build(server, IDEA, "--engine", "mine", "--budget-tokens", 100_000)
        assert stopped.status == 4 and "budget" in stopped.stderr
        assert len(asked(server, "coder", "T1")) == 1 and stopped.json["tokens"] > 200_000
        ran = hive("resume", "--budget-tokens", 1_000_000, "--json")
    assert ran.status == 0, ran.output
    assert [review["verdict"] for review in ran.reviews] == ["minor", "pass"]
    assert "tests/test_calc.py" in ran.reviews[0]["reason"]
    assert "add(2, 3)" in (ran.project / "tests/test_calc.py").read_text()
    assert engines_used(ran) == ["mine", "mine"] and ran.json["tokens"] > stopped.json["tokens"]


def test_auto_falls_back_and_says_why(quick, hermes_home):
    configure(
        hermes_home,
        engines={"reasonix": {"command": ["sh", "-c", "echo junk > junk.py; echo Oh >&2; exit 3"]}},
    )
    with ModelServer(Team()) as server:
        ran = build(server, IDEA, "--engine", "auto")
    assert ran.status == 0, ran.output
    assert "The built-in Coder takes over, as reasonix failed: Oh" in notes(ran)
    assert engines_used(ran) == ["llm"] and not (ran.project / "junk.py").exists()


def test_auto_records_a_missing_engine_and_a_chosen_one_is_refused(quick):
    with ModelServer(Team()) as server:
        refused = build(server, IDEA, "--engine", "reasonix")
        assert refused.status == 2 and "npm install" in refused.stderr and not server.requests
        assert "Reasonix is not installed" in notes(build(server, IDEA, "--budget-tokens", 1))


def test_a_chosen_engine_answers_for_its_own_failure(quick, hermes_home):
    idle = {"command": ["true"], "wires": ["chat"]}
    configure(hermes_home, engines={"idle": idle}, orchestrator={"max_retries": 0, "max_replans": 0})
    with ModelServer(Team()) as server:
        ran = build(server, IDEA, "--engine", "idle")
    assert ran.status == 1 and ran.json["failure"]["summary"] == "T1: idle changed no file"
    assert not asked(server, "coder")


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "engine"), [("works", "reasonix"), ("fails", "llm")])
def test_the_real_reasonix_under_auto(quick, hermes_home, tmp_path, scenario, engine):
    folder = os.environ.get("TEST_ENGINES_PATH")
    if not folder or not shutil.which("reasonix", path=folder):
        pytest.skip("reasonix is not in TEST_ENGINES_PATH")
    (tmp_path / "home").mkdir()
    env = {"HOME": tmp_path / "home", "HERMES_HOME": hermes_home, "PATH": f"{folder}:{os.environ['PATH']}"}
    isolated = [shutil.which("unshare"), "--map-root-user", "--net", sys.executable]
    command = [*isolated, "-m", "tests.builds.test_engines", scenario]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    assert (outcome["state"], outcome["engines"]) == ("DONE", [engine])
    assert (Path(outcome["project"]) / "calc.py").read_text() == ADD
    assert outcome["engine_requests"] >= 1
    if scenario == "works":
        assert "reasonix wrote the code" in outcome["notes"] and outcome["tokens"] > 100_000
    else:
        assert "The built-in Coder takes over, as reasonix failed" in outcome["notes"]


def build_with_reasonix(scenario):
    """Runs in the network namespace, where the model's server has to be too."""
    from tests.engines.real_run import bring_up_loopback

    def coder(seen):
        if "bash" not in seen.tool_names:
            return files({"calc.py": ADD}) if scenario == "fails" else "Only Reasonix may write it."
        if scenario == "fails":
            return Status(400, "Unknown parameter")
        call = ("bash", {"command": f"cat > calc.py <<'END'\n{ADD}END", "description": "Write it"})
        return Say("All done.", input_tokens=100_000) if seen.tool_results else Say(calls=[call])

    bring_up_loopback()
    with ModelServer(Team(coder=coder)) as server:
        ran = build(server, IDEA, "--engine", "auto")
    assert ran.status == 0, ran.output
    requests = sum("bash" in seen.tool_names for seen in asked(server, "coder", "T1"))
    return ran.json | {"engines": engines_used(ran), "notes": notes(ran), "engine_requests": requests}


if __name__ == "__main__":
    print(json.dumps(build_with_reasonix(sys.argv[1])))
