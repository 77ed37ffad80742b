import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.repositories import repository, subtraction
from tests.support.server import ModelServer

ROOT = Path(__file__).parents[2]
ACTIONLINT = shutil.which("actionlint")


@pytest.mark.slow
@pytest.mark.toolchain
@pytest.mark.skipif(not ACTIONLINT, reason="actionlint is not installed")
def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(tmp_path):
    def lint(name, workflow):
        contents = {"action.yml": (ROOT / "action.yml").read_text(), ".github/workflows/hive.yml": workflow}
        return subprocess.run(
            [ACTIONLINT], cwd=repository(tmp_path / name, contents), capture_output=True, text=True
        )

    workflow = (ROOT / "docs/workflow.yml").read_text().replace("uses: OWNER/hive@COMMIT", "uses: ./")
    assert (sound := lint("sound", workflow)).returncode == 0, sound.stdout
    assert "flagz" in lint("broken", workflow.replace("flags:", "flagz:")).stdout


@pytest.mark.heavy
def test_the_actions_script_builds_a_labelled_issue_and_verifies_the_result(quick, forge, tmp_path):
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/hive").symlink_to(Path(sys.executable).with_name("hive"))
    forge.label(issue := forge.open_issue("Add sub", "$(touch injected)"))
    variables = {name: value for name, value in os.environ.items() if name not in forge.variables} | {
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "GITHUB_SERVER_URL": forge.site,
        "GITHUB_API_URL": f"{forge.site}/api/{'v1' if 'GITEA_URL' in forge.variables else 'v3'}",
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "RUNNER_TEMP": str(tmp_path),
        "GH_TOKEN": forge.token,
        "LABEL": "hive",
    }
    with ModelServer(subtraction()) as server:
        for command, number in (("build", issue), ("verify", issue + 1)):
            inputs = {
                "COMMAND": command,
                "NUMBER": str(number),
                "FLAGS": f"--model scripted --base-url {server.url}",
            }
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=variables | inputs, check=True)
    assert json.loads((tmp_path / "hive.json").read_text())["verdict"] == "verified"
    assert all(f"HIVE: {name}" in (tmp_path / "summary").read_text() for name in ("DONE", "VERIFIED"))
    assert "VERIFIED" in forge.comments(issue + 1)[0]
