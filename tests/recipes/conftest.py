import pytest

from tests.support.repositories import repository
from tests.support.team import ADD, TEST_ADD, configure


@pytest.fixture
def project_with(tmp_path, hermes_home, installs, ready_environment):
    """A repository whose saved recipe runs real pytest from a ready environment, with these lines added to it."""
    configure(hermes_home, sandbox={"readable": [str(ready_environment)]})

    def make(contents=None, recipe="", setup=""):
        steps = f"'ln -s {ready_environment} \"$INSTALLED\"', '''{setup or 'true'}'''"
        saved = f'[[parts]]\necosystem = "python"\nsetup = [{steps}]\n{recipe}'
        usual = {"calc.py": ADD, "tests/test_calc.py": TEST_ADD, ".hive/recipe.toml": saved}
        return repository(tmp_path / "project", usual | (contents or {}))

    return make
