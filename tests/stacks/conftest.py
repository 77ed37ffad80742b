import pytest

from hive.recipes.environments import Lab
from hive.recipes.stacks import load_stacks
from hive.settings.schema import Settings
from hive.workspace.sandbox import find_sandbox
from hive.workspace.trees import EMPTY_TREE, TreeStore


@pytest.fixture
def stacks():
    return load_stacks(Settings(), pytest.fail)


@pytest.fixture
def tree_of(tmp_path):
    store = TreeStore(tmp_path / "store")
    store.create()
    return store.tree(EMPTY_TREE).with_files


@pytest.fixture
def lab_of(tmp_path, stacks, installs):
    def make(name, existing=False, folder="trees"):
        return Lab(stacks[name].recipe, find_sandbox(), Settings(), tmp_path / folder, existing)

    return make
