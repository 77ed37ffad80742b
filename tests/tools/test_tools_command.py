import json

import pytest
import yaml
from click.testing import CliRunner

from hive.cli.root import cli
from hive.settings.paths import bundled_dir


def hive_tools(*arguments):
    return CliRunner().invoke(cli, ["tools", *arguments], catch_exceptions=False)


@pytest.fixture
def give_coder(hermes_home):
    def give(*tools):
        profile = hermes_home / "hive/profiles/coder/config.yaml"
        profile.parent.mkdir(parents=True)
        shipped = yaml.safe_load((bundled_dir() / "profiles/coder/config.yaml").read_text())
        profile.write_text(yaml.safe_dump({**shipped, "tools": list(tools)}))

    return give


def test_all_toolkits_are_listed_with_their_roles():
    toolkits = {each["name"]: each for each in json.loads(hive_tools("--json").stdout)["toolkits"]}
    assert len(toolkits) == 20
    assert "coder" in toolkits["file"]["roles"] and not toolkits["world"]["roles"]
    assert "file_read(path, offset=0" in hive_tools("file").stdout


def test_a_role_with_part_of_a_toolkit_is_shown_as_such(give_coder):
    give_coder("world.work")
    (world,) = json.loads(hive_tools("world", "--json").stdout)["toolkits"]
    assert [each["name"] for each in world["tools"] if each["roles"] == ["coder"]] == ["work"]
    assert "coder (some)" in hive_tools().stdout


def test_a_misspelled_toolkit_is_a_usage_error():
    result = hive_tools("flie")
    assert result.exit_code == 2 and "Did you mean file?" in result.stderr
