"""The real Hermes drives a build. TEST_HERMES names a `hermes` program that was installed for this."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from hive.settings.paths import bundled_dir
from tests.support.environment import make_pytest_environment, use_environment
from tests.upkeep.hermes_run import ANSWER, IDEA, KEY, QUESTION

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("TEST_HERMES" not in os.environ, reason="needs TEST_HERMES"),
]


def test_hermes_relays_questions_and_follows_a_long_build_to_done(tmp_path):
    # No registry can be reached from inside, so pytest is installed beforehand.
    use_environment(tmp_path / ".hermes", make_pytest_environment(tmp_path / "environment"))
    env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    isolated = [shutil.which("unshare"), "--map-root-user", "--net", sys.executable]
    command = [*isolated, "-m", "tests.upkeep.hermes_run", os.environ["TEST_HERMES"]]
    report = json.loads(subprocess.check_output(command, env=env, cwd=bundled_dir(), timeout=600))

    question, brief, done = report["replies"]
    assert question.startswith("exit 3") and QUESTION in question
    assert brief.startswith("exit 3") and QUESTION not in brief
    project = tmp_path / ".hermes/hive/projects/calc"
    assert done.startswith("exit 0") and str(project) in done
    assert "return a + b" in (project / "calc.py").read_text()

    [workspace] = tmp_path.glob(".hermes/hive/workspaces/[!.]*/")
    assert workspace.name in report["commands"][0][2]
    codes = [code for name, code, _ in report["commands"] if name == "status"]
    assert 124 in codes[codes.index(3) :] and codes[-1] == 0
    assert IDEA in report["prompts"]["coder"] and ANSWER in report["prompts"]["architect"]
    assert report["keys"] == [f"Bearer {KEY}"]
