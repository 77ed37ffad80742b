import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from hive.cli.root import cli
from hive.settings import skill
from hive.settings.paths import bundled_dir, settings_file, skill_dir
from tests.support.upkeep import hive, write

SHIPPED = (bundled_dir() / "skills/hive/SKILL.md").read_text()


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    def upgrade():
        write(tmp_path / "newer/skills/hive/SKILL.md", SHIPPED + "Newer.\n")
        monkeypatch.setattr(skill, "bundled_dir", lambda: tmp_path / "newer")

    return upgrade


def test_init_is_safe_to_repeat():
    assert hive("init").exit_code == 0
    assert settings_file().read_bytes() == (bundled_dir() / "hive.json").read_bytes()
    assert skill.skill_file().read_text() == SHIPPED
    write(settings_file(), "mine, though broken")
    write(skill.skill_file(), "my edits")
    assert hive("init").exit_code == 0
    assert (settings_file().read_text(), skill.skill_file().read_text()) == (
        "mine, though broken",
        "my edits",
    )


def test_a_home_that_cannot_be_written_is_explained(hermes_home):
    write(hermes_home, "a file")
    result = hive("init")
    assert result.exit_code == 1 and "HERMES_HOME" in result.stderr


@pytest.mark.parametrize("edited", [False, True])
def test_the_skill_follows_an_upgrade_and_edits_are_kept(upgrade, edited):
    hive("init")
    if edited:
        write(skill.skill_file(), "my edits")
    assert skill.refresh_skill() is None
    upgrade()
    kept = skill.refresh_skill()
    assert skill.skill_file().read_text().endswith("Newer.\n")
    assert (kept and kept.read_text()) == ("my edits" if edited else None)


def test_a_removed_skill_stays_removed(upgrade):
    hive("init")
    skill.skill_file().unlink()
    upgrade()
    skill.refresh_skill()
    assert not skill.skill_file().exists()


def test_any_start_updates_the_skill():
    hive("init")
    record = json.loads((skill_dir() / ".deployed.json").read_bytes())
    write(skill_dir() / ".deployed.json", record | {"stamp": "older", "digest": "older"})
    write(skill.skill_file(), "my edits")
    started = subprocess.run([sys.executable, "-m", "hive", "lang"], capture_output=True, text=True)
    assert skill.skill_file().read_text() == SHIPPED
    assert (started.stdout, "SKILL.md.edited-" in started.stderr) == ("en\n", True)


def test_the_launcher_needs_no_environment_and_follows_a_copied_home(hermes_home, tmp_path):
    hive("init")
    copy = shutil.copytree(hermes_home, tmp_path / "it's a copy")
    launch = [copy / "skills/hive/scripts/hive", "lang"]
    subprocess.run([*launch, "zh"], env={"PATH": "/nowhere"}, cwd=copy, check=True)
    assert '"zh"' in (copy / "hive/hive.json").read_text()
    assert subprocess.run(launch, env={}, capture_output=True).stdout == b"zh\n"
    assert subprocess.run(launch, env={"HIVE_LANG": "en_GB"}, capture_output=True).stdout == b"en\n"
    assert '"zh"' not in settings_file().read_text()
    assert os.environ["PATH"] in skill.launcher_file().read_text()


def test_hermes_sees_the_whole_description():
    front = yaml.safe_load(SHIPPED.split("---")[1])
    assert front["name"] == "hive" and len(front["description"]) <= 60


@pytest.mark.parametrize("line", re.findall(r'/scripts/hive" ([^`\n]+)', SHIPPED))
def test_every_command_in_the_skill_exists(line):
    name, *arguments = shlex.split(line)
    cli.get_command(None, name).make_context(name, arguments)
