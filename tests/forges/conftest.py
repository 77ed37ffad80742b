import pytest

from tests.support import gitea
from tests.support.daemon import eventually
from tests.support.github import GitHub
from tests.support.repositories import calculator
from tests.support.team import git


@pytest.fixture(scope="session")
def gitea_site():
    if not gitea.PROGRAM:
        pytest.skip("gitea is not installed")
    with gitea.gitea() as site:
        yield site


@pytest.fixture
def github(tmp_path, monkeypatch):
    with GitHub(tmp_path) as forge:
        yield _with_clone(forge, tmp_path, monkeypatch)


@pytest.fixture
def real_gitea(gitea_site, tmp_path, monkeypatch):
    forge = _with_clone(gitea.Repository(gitea_site), tmp_path, monkeypatch)
    eventually(lambda: forge.call("GET", "branches"))
    return forge


@pytest.fixture(
    params=["github", pytest.param("real_gitea", marks=[pytest.mark.slow, pytest.mark.toolchain])]
)
def forge(request):
    return request.getfixturevalue(request.param)


def _with_clone(forge, tmp_path, monkeypatch):
    """The test stands in a clone of the forge's repository."""
    forge.clone = calculator(tmp_path)
    git(forge.clone, "remote", "add", "origin", f"{forge.url}.git")
    git(forge.clone, "push", "-q", forge.push_url, "main")
    monkeypatch.chdir(forge.clone)
    for name, value in forge.variables.items():
        monkeypatch.setenv(name, value)
    return forge
