import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from hive.errors import UsageError
from hive.settings import install
from hive.settings.install import install_command, require_extra, upgrade_steps
from hive.settings.paths import bundled_dir
from tests.support.upkeep import hive, write

GIT = {"url": "https://example.test/hive.git", "vcs_info": {"vcs": "git", "requested_revision": "main"}}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Lay down what an installer leaves, ahead of the real installation."""

    def installed(installer, record, receipt=None):
        info = tmp_path / "site" / "hive_builder-0.1.0.dist-info"
        write(info / "METADATA", "Name: hive-builder\nVersion: 0.1.0\n")
        write(info / "INSTALLER", f"{installer}\n")
        write(info / "direct_url.json", record)
        if receipt:
            write(tmp_path / receipt, "")
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.setattr(sys, "prefix", str(tmp_path))
        monkeypatch.setattr(install, "EXTRAS", {"mcp": "json", "memory": "not_installed"})

    return installed


def test_pip_from_a_folder_with_a_space(installed, tmp_path):
    (clone := tmp_path / "my clone").mkdir()
    installed("pip", {"url": clone.as_uri(), "dir_info": {}})
    assert shlex.split(install_command("web")) == [sys.executable, "-m", "pip", "install", f"{clone}[web]"]


@pytest.mark.parametrize(
    ("receipt", "tool"), [("uv-receipt.toml", "uv tool"), ("pipx_metadata.json", "pipx")]
)
def test_tool_installers_keep_the_extras_they_have(installed, receipt, tool):
    installed("uv", GIT, receipt)
    source = "git+https://example.test/hive.git@main"
    assert install_command("web") == f"{tool} install --force 'hive-builder[mcp,web] @ {source}'"
    assert upgrade_steps()[-1][-1] == f"hive-builder[mcp] @ {source}"


def test_pip_is_made_to_take_a_new_commit(installed):
    installed("pip", GIT)
    forced, with_dependencies = upgrade_steps()
    assert "--force-reinstall" in forced
    assert "--no-deps" not in with_dependencies


@pytest.mark.parametrize("record", ["", {"url": "file:///no/such/clone", "dir_info": {}}])
def test_an_unknown_source_never_becomes_a_name(installed, record):
    installed("pip", record)
    assert install_command("web").endswith("install '.[web]'  # in a clone of HIVE")
    result = hive("upgrade")
    assert result.exit_code == 2
    assert "hive-builder" not in result.output


def test_a_failing_step_is_named(installed):
    installed("uv", GIT, "pipx_metadata.json")
    result = hive("upgrade")
    assert result.exit_code == 1
    assert "stopped at `pipx install" in result.stderr


def test_a_missing_extra_comes_with_its_command():
    assert require_extra("web", "json").__name__ == "json"
    with pytest.raises(UsageError, match=r"install .*\[web\]"):
        require_extra("web", "not_installed")


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["uv tool", "pip"])
def test_a_real_upgrade_brings_the_new_skill(tmp_path, hermes_home, installer):
    origin, clone, tools = tmp_path / "origin", tmp_path / "clone", tmp_path / "tools"
    env = os.environ | {
        "PATH": f"{Path(find_uv_bin()).parent}:{os.environ['PATH']}",
        "UV_TOOL_DIR": str(tools),
        "UV_TOOL_BIN_DIR": str(tools / "bin"),
        "UV_PYTHON": sys.executable,
    }

    def run(*command):
        subprocess.run(command, env=env, cwd=tmp_path, check=True)

    def commit():
        run("git", "-C", origin, "add", ".")
        run("git", "-C", origin, "-c", "user.name=x", "-c", "user.email=x@example.test", "commit", "-qm", "x")

    for name in ("hive", "governance", "agents", "profiles", "skills"):
        shutil.copytree(bundled_dir() / name, origin / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "hive.json"):
        shutil.copy(bundled_dir() / name, origin)
    run("git", "init", "-q", origin)
    commit()
    if installer == "pip":
        run(sys.executable, "-m", "venv", tools)
        run(tools / "bin/pip", "install", "-q", "--no-compile", f"git+{origin.as_uri()}")
    else:
        run("git", "clone", "-q", origin, clone)
        run("uv", "tool", "install", "-q", clone)
    run(tools / "bin/hive", "init")

    with (origin / "skills/hive/SKILL.md").open("a") as skill:
        skill.write("\nA newer line.\n")
    commit()
    run(hermes_home / "skills/hive/scripts/hive", "upgrade")
    assert (hermes_home / "skills/hive/SKILL.md").read_text().endswith("A newer line.\n")
