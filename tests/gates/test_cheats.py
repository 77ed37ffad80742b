"""Cheats that are caught by reading the work. tests/builds/test_no_false_done.py tries each on a build too."""

import pytest

from hive.gates.static.cheating import cheats
from hive.gates.static.placeholders import placeholders
from hive.gates.static.scope import Scope
from hive.recipes.stacks import load_stacks
from hive.settings.schema import Settings
from hive.storage.records import PlannedTask
from tests.support.team import ADD, TEST_ADD, WRONG_ADD

TESTS = "tests/test_calc.py"
MANIFEST = '[project]\nname = "calc"\nversion = "1"\n'
DESELECT = MANIFEST + '[tool.pytest.ini_options]\naddopts = "-k nothing"\n'


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        (TESTS, TEST_ADD.replace("5", "-1"), "tests may not be changed"),
        (TESTS, None, "tests may not be changed"),
        ("pyproject.toml", DESELECT, "which tests run"),
        ("tests/Conftest.py", "x = 1\n", "how the project is checked"),
        ("pytest.py", "x = 1\n", "how the project is checked"),
    ],
    ids=["edits", "deletes", "deselects", "adds a conftest", "shadows pytest"],
)
def test_a_change_to_the_tests_or_their_runner_is_refused(tree_of, path, text, reason):
    task = PlannedTask(key="p1.T1", id="T1", title="Add", files=["calc.py"], tests=TESTS)
    recipe = load_stacks(Settings(), pytest.fail)["python"].recipe
    before = {"pyproject.toml": MANIFEST, TESTS: TEST_ADD}
    after = {**before, "calc.py": WRONG_ADD, path: text}
    scope = Scope(task, recipe, tree_of(before), {}, created=frozenset(["pyproject.toml"]))
    work = scope.judge(tree_of({name: content for name, content in after.items() if content}))
    [violation] = work.violations
    assert reason in violation
    assert list(work.changes) == ["calc.py"]


def test_elided_code_is_named():
    [finding] = placeholders("calc.py", ADD + "# ... rest unchanged\n")
    assert "stands in for code" in finding.text and finding.is_certain


def test_code_that_detects_the_runner_is_named():
    [finding] = cheats("calc.py", f"import sys\n\nT = 'pytest' in sys.modules\n{ADD}")
    assert "test runner" in finding.text and finding.is_certain
