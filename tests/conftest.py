import gc
import os
import shutil
import signal

import pytest
from hypothesis import settings

from hive.i18n import set_language
from hive.workspace.trees import EMPTY_TREE, TreeStore
from tests.durability.forks import Forks
from tests.support.environment import make_pytest_environment, use_environment
from tests.support.savings import collect_garbage_rarely, share_compiled_templates
from tests.support.team import configure

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
collect_garbage_rarely()
share_compiled_templates()
# A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

OWN_VARIABLES = (
    "HIVE_",
    "HERMES_",
    "ANTHROPIC_",
    "AWS_",
    "AZURE_",
    "CLOUD_ML_",
    "GH_",
    "GITEA_",
    "GITHUB_",
    "GOOGLE_",
    "OLLAMA_",
    "VERTEX_",
)
PROGRAMS = """
Xvfb bash bwrap cargo cargo-clippy cat cc cp echo env false find git grep head jq ls make mkdir mv node npm npx printf rm
go gofmt java javac mvn rustc rustdoc rustfmt sed sh sleep sort tail touch true unshare wc xclip
"""


def pytest_itemcollected(item):
    if item.get_closest_marker("heavy"):
        item.add_marker("slow")


def pytest_sessionfinish():
    gc.collect()
    gc.freeze()  # or pytest, and then Python, would walk what is left several times more


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """A PATH of known programs, so that no test finds a coding CLI that happens to be installed."""
    folder = tmp_path_factory.mktemp("bin")
    for name in PROGRAMS.split():
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    return folder


@pytest.fixture(autouse=True)
def hermes_home(tmp_path, monkeypatch, programs):
    """Every test has its own home and no provider key."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith(OWN_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "hermes"))
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    set_language("en")
    return tmp_path / "hermes"


@pytest.fixture(autouse=True)
def unflushed(monkeypatch):
    """Only a power cut would show the difference. tests/durability turns this off."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One folder for all of a run's workers."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base


@pytest.fixture
def installs(hermes_home, shared_folder, monkeypatch):
    """Builds install for real, sharing one cache."""
    monkeypatch.setenv("HIVE_CACHE_DIR", str(shared_folder / "cache"))


@pytest.fixture(scope="session")
def ready_environment(shared_folder):
    return make_pytest_environment(shared_folder / "pytest-environment")


@pytest.fixture
def quick(hermes_home, installs, ready_environment):
    """Builds run their tests in the real sandbox, with the light runner and a ready environment."""
    use_environment(hermes_home, ready_environment, light=True)


@pytest.fixture
def real_pytest(hermes_home, installs, ready_environment):
    """Builds run real pytest in the real sandbox, but from a ready environment instead of installing one."""
    use_environment(hermes_home, ready_environment)


@pytest.fixture
def one_chance(quick, hermes_home):
    configure(hermes_home, orchestrator={"max_retries": 0, "max_replans": 0, "max_disputes": 0})


@pytest.fixture(scope="session")
def forks():
    with Forks() as forks:
        yield forks


@pytest.fixture
def tree_of(tmp_path):
    store = TreeStore(tmp_path / "store")
    store.create()
    return store.tree(EMPTY_TREE).with_files
