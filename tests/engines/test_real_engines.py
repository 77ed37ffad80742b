"""The real coding CLIs against a scripted model. TEST_ENGINES_PATH names the folder that holds them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hive.engines.records import load_engines
from hive.settings.schema import Settings
from tests.support.engines import KEY
from tests.support.sandboxes import sandbox_named

pytestmark = pytest.mark.slow

ENGINES = load_engines(Settings())
EVERY_WIRE = [(name, wire) for name, engine in ENGINES.items() for wire in engine.wires]


@pytest.fixture
def run(tmp_path):
    def run(name, scenario, wire=None, backend="bubblewrap"):
        folder = os.environ.get("TEST_ENGINES_PATH")
        if not folder or not shutil.which(name, path=folder):
            pytest.skip(f"{name} is not in TEST_ENGINES_PATH")
        sandbox_named(backend)
        (tmp_path / "home").mkdir()
        env = {"HOME": str(tmp_path / "home"), "PATH": f"{folder}:{os.environ['PATH']}"}
        isolated = [shutil.which("unshare"), "--map-root-user", "--net", sys.executable]
        arguments = [tmp_path, name, wire or ENGINES[name].wires[0], backend, scenario]
        command = [*isolated, "-m", "tests.engines.real_run", *arguments]
        finished = subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True)
        assert finished.returncode == 0, finished.stderr.decode()
        (tmp_path / "outcome.json").write_bytes(finished.stdout)
        return json.loads(finished.stdout)

    return run


@pytest.mark.parametrize(
    ("name", "wire", "backend"),
    [(*each, "bubblewrap") for each in EVERY_WIRE] + [(name, None, "landlock") for name in ENGINES],
)
def test_the_engine_works_in_the_tree_and_never_sees_the_key(run, tmp_path, name, wire, backend):
    outcome = run(name, "works", wire, backend)
    requests = outcome.pop("requests")
    assert (outcome.get("ok"), outcome.get("text")) == (True, "All done."), outcome
    tree = tmp_path / "tree"
    assert {path.name for path in tree.iterdir()} == {".git", "answer.txt", "seen.txt"}
    assert (tree / "answer.txt").read_text() == "42\n"
    assert KEY not in (tree / "seen.txt").read_text()
    assert not list((tmp_path / "scratch").iterdir())
    assert all(each["keyed"] and each["task"] == "T1" for each in requests)
    assert any("答案" in each["body"] for each in requests)
    assert (outcome["usage"]["input_tokens"], outcome["unsettled"]) == (1000 * len(requests), 0)


@pytest.mark.parametrize("name", ENGINES)
def test_a_refused_key_stops_the_engine_without_retries(run, name):
    outcome = run(name, "bad-key")
    assert "refused the API key" in outcome["stopped"] and KEY not in outcome["stopped"]
    assert len(outcome["requests"]) <= 2  # OpenCode asks for a title at the same time


@pytest.mark.parametrize("name", ENGINES)
def test_a_rejected_request_is_a_failure_whatever_the_exit_status(run, name):
    outcome = run(name, "rejected")
    assert not outcome["ok"] and "Unknown parameter" in outcome["failure"]


def test_a_spent_budget_stops_reasonix_before_its_first_request(run):
    outcome = run("reasonix", "no-budget")
    assert (outcome["stopped"], outcome["requests"]) == ("The budget is spent.", [])


@pytest.mark.parametrize("name", ["reasonix", "opencode", "hermes"])
def test_deepseek_gets_its_reasoning_back(run, name):
    messages = json.loads(run(name, "deepseek")["requests"][-1]["body"])["messages"]
    assert [each["reasoning_content"] for each in messages if each["role"] == "assistant"] == [
        "Let me think."
    ]
