"""Old tests and configuration are protected, not frozen."""

import pytest

from hive.gates.static.loosening import loosens_ci, loosens_file
from hive.gates.static.protected import altered_tests, only_adds_cases
from hive.recipes.ecosystems import ecosystem
from hive.recipes.recipe import Recipe
from hive.repo.units import may_skip, without_cases

PYTHON = "import pytest\nfrom calc import add\n\n\n"
PYTHON += "@pytest.mark.parametrize('a', [1, 2])\ndef test_one(a):\n    assert add(a, 0) == a\n"
SAMPLES = {
    "python": ("tests/test_a.py", PYTHON, "test_one", "\n\ndef test_two():\n    assert add(1, 1) == 2\n"),
    "node": (
        "test/a.test.js",
        "const { add } = require('../calc');\ndescribe('calc', () => {\n  it('adds', () => { ok(add(1, 0) == 1); });\n});\n",
        "adds",
        "describe('more', () => {\n  beforeEach(() => reset());\n  it('two', () => ok(add(1, 1)));\n});\n",
    ),
    "go": (
        "a_test.go",
        'package a\nimport "testing"\nfunc TestOne(t *testing.T) { want(t, Add(1, 0) == 1) }\n',
        "TestOne",
        "func TestTwo(t *testing.T) {}\n",
    ),
    "rust": (
        "src/lib.rs",
        "pub fn add() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() { assert!(add(1, 0) == 1); }\n}\n",
        "one",
        "pub fn sub() {}\n",
    ),
    "maven": (
        "src/test/java/ATest.java",
        "import a.B;\nclass ATest {\n  @Test\n  void one() { assertTrue(add(1, 0) == 1); }\n}\n",
        "one",
        "class BTest { @Test void two() {} }\n",
    ),
}


def recipe(language):
    return Recipe((ecosystem(language).defaults,))


@pytest.mark.parametrize("language", SAMPLES)
def test_cases_are_compared_in_every_language(language, tree_of):
    path, text, name, more = SAMPLES[language]

    def altered(files):
        return [
            (each.name, each.what)
            for each in altered_tests(recipe(language), tree_of({path: text}), tree_of(files))
        ]

    assert altered({path: text + more}) == []
    assert (
        altered(
            {
                path.replace("a", "b", 1)
                if language == "go"
                else "/deep/".join(path.rsplit("/", 1)): text.replace("calc'", "sums'", 1)
            }
        )
        == []
    )
    assert altered({path: text.replace(") ==", ") >=")}) == [(name, "changed")]
    assert altered({path: without_cases(path, text.encode(), {name}).decode()}) == [(name, "removed")]


@pytest.mark.parametrize(
    "addition",
    [
        "pytestmark = pytest.mark.skip\n",
        "def add(a, b):\n    return a\n",
        "def test_one():\n    pass\n",
        "import calc\ncalc.add = max\n",
        "@pytest.fixture(autouse=True)\ndef rig(monkeypatch):\n    pass\n",
    ],
)
def test_an_addition_that_acts_on_old_cases_needs_a_ruling(addition, tree_of):
    before, after = (tree_of({"test_a.py": text}) for text in (PYTHON, PYTHON + addition))
    assert [each.what for each in altered_tests(recipe("python"), before, after)] == ["added"]


def test_a_case_that_leaves_the_runners_sight_is_removed(tree_of):
    [change] = altered_tests(
        recipe("python"), tree_of({"tests/test_a.py": PYTHON}), tree_of({"tests/old_a.py": PYTHON})
    )
    assert (change.label, change.what) == ("tests/test_a.py::test_one", "removed")


@pytest.mark.parametrize(
    ("old", "new", "allowed"),
    [
        ("import add", "import add, sub", True),
        ("import pytest", "import os\nimport pytest", True),
        ("from calc", "from operator", False),
        ("import add\n", "import add\nfrom operator import add\n", False),
        ("import add", "import add, sub as add", False),
    ],
)
def test_the_testers_file_may_gain_imports_but_not_swap_them(old, new, allowed, tree_of):
    before, after = (tree_of({"test_a.py": text}) for text in (PYTHON, PYTHON.replace(old, new)))
    assert only_adds_cases(recipe("python"), before, after, "test_a.py") is allowed


@pytest.mark.parametrize(
    ("path", "old", "new", "loosens"),
    [
        ("ruff.toml", "[lint]\nselect = ['E']", "[lint]\nselect = ['E', 'B']", False),
        ("ruff.toml", "[lint]\nselect = ['E', 'B']", "[lint]\nselect = ['E']", True),
        ("ruff.toml", "", "[lint.per-file-ignores]\n'tests/*' = ['F']", True),
        ("ruff.toml", "[lint]\nignore = ['E1', 'E2']", "[lint]\nignore = ['E1']", False),
        ("ruff.toml", "line-length = 88", "line-length = 200", True),
        ("mypy.ini", "[mypy]\nstrict = True", "[mypy]\nstrict = False", True),
        ("mypy.ini", "[mypy]\npython_version = 3.9", "[mypy]\npython_version = 3.12\nstrict = True", False),
        ("pytest.ini", "[pytest]\naddopts = -q", "[pytest]\naddopts = -q --strict-markers", False),
        ("pytest.ini", "[pytest]\naddopts = -q", "[pytest]\naddopts = -q -k fast", True),
        ("tox.ini", "[tox]\nenvlist = py311", "[tox]\nenvlist = py311, py312", False),
        ("jest.config.js", "module.exports = {}", "module.exports = {bail: 1}", True),
    ],
)
def test_settings_that_loosen(path, old, new, loosens):
    assert loosens_file(path, old, new) is loosens


@pytest.mark.parametrize(
    ("old", "new", "loosens"),
    [
        ("@v3", "@v4", False),
        ("3.11]", "3.11, 3.12]", False),
        ("- run: pytest\n", "", True),
        ("pytest", "pytest || true", True),
    ],
)
def test_workflows_that_loosen(old, new, loosens):
    workflow = "python: [3.11]\nsteps:\n- uses: actions/checkout@v3\n- run: pytest\n"
    assert loosens_ci(workflow, workflow.replace(old, new)) is loosens


def test_only_a_test_that_speaks_of_it_may_be_skipped():
    source = b"mac = pytest.mark.skipif(1)\n@mac\ndef test_a(): ...\ndef test_b(): ...\n"
    assert [may_skip("test_a.py", source, name) for name in ("test_a", "test_b")] == [True, False]
