import pytest

from hive.i18n import set_language
from tests.released.scenario import prepare
from tests.released.stored import unpack


@pytest.fixture
def released(hermes_home, tmp_path, monkeypatch):
    """Makes the release's home this test's own, with the builds that are named or else all of them."""
    monkeypatch.chdir(tmp_path)

    def restore(builds=None):
        shown = unpack(tmp_path, builds)
        prepare(hermes_home)
        return shown

    yield restore
    set_language("en")
