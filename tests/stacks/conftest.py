import pytest

from hive.recipes.environments import Environments
from hive.recipes.stacks import load_stacks
from hive.settings.schema import Settings
from hive.workspace.sandbox import find_sandbox


@pytest.fixture
def stacks():
    return load_stacks(Settings(), pytest.fail)


@pytest.fixture
def environments_of(tmp_path, stacks, installs):
    def make(name, existing=False, folder="trees"):
        return Environments(
            stacks[name].recipe, find_sandbox(), Settings(), tmp_path / folder, existing=existing
        )

    return make
