"""Old tests and configuration are protected, not frozen."""

import pytest

from hive.gates.static.loosening import loosens_ci, loosens_file
from hive.gates.static.protected import altered_tests, only_adds_cases
from hive.gates.static.scope import Scope
from hive.recipes.ecosystems import ecosystem
from hive.recipes.recipe import DETECTION, Check, Recipe
from hive.repo.units import may_skip, without_cases
from hive.storage.records import PlannedTask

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
        ("import pytest", "import pytest\nimport pytest.mark", True),
        ("import add\n", "import add\nimport add.fake\n", False),
        ("import add\n", "import add\nimport fake.calc as add\n", False),
        ("import add\n", "import add\nfrom add.fake import add\n", False),
        ("from calc", "from operator", False),
        ("import add\n", "import add\nfrom operator import add\n", False),
        ("import add", "import add, sub as add", False),
    ],
)
def test_the_testers_file_may_gain_imports_but_not_swap_them(old, new, allowed, tree_of):
    before, after = (tree_of({"test_a.py": text}) for text in (PYTHON, PYTHON.replace(old, new)))
    assert only_adds_cases(recipe("python"), before, after, "test_a.py") is allowed


@pytest.mark.parametrize(
    ("language", "addition", "allowed"),
    [
        ("go", "func setup() int { return 1 }\nfunc setUpFlags() {}\n", True),
        ("go", "func (s *Suite) SetupTest() {}\n", False),
        ("go", "func init() {}\n", False),
        ("maven", "import add.Other;\n", True),
        ("maven", "import static fake.Calc.add;\n", False),
        ("python", "def setup_parser():\n    pass\n", True),
        ("python", "def setup_function():\n    pass\n", False),
        ("python", "def tearDownModule():\n    pass\n", False),
        ("rust", "#[cfg(test)]\nmod more {\n    use super::add;\n    #[test]\n    fn two() {}\n}\n", True),
    ],
)
def test_the_tester_may_add_what_only_its_own_cases_use(language, addition, allowed, tree_of):
    path, text = SAMPLES[language][:2]
    before, after = (tree_of({path: each}) for each in (text, text + addition))
    assert only_adds_cases(recipe(language), before, after, path) is allowed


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
        ("jest.config.js", "module.exports = {a: 'b'}", '// Why.\nmodule.exports = {\n  a: "b",\n};', False),
        (".golangci.yml", "linters:\n  enable: [vet]", "linters:\n  enable: [vet, revive]", False),
        (".golangci.yml", "linters:\n  enable: [vet, revive]", "linters:\n  enable: [vet]", True),
        ("tsconfig.json", '{"target": "ES2022"}', '{"target": "ES2023", // newer\n}', False),
        ("tsconfig.json", '{"strict": true}', '{"strict": false, // for now\n}', True),
        (".npmrc", "fund=false", "fund=false\nsave-exact=true", False),
        (".npmrc", "fund=false", "fund=false\nscript-shell=true", True),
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
        ("ubuntu-latest", "ubuntu-slim", False),
        ("- uses: actions/checkout@v3\n", "", False),
        ("- run: pytest\n", "- run: pytest\n- uses: actions/cache@v4\n  if: always()\n", False),
        ("- run: pytest\n", "- run: pytest\n  if: false\n", True),
        ("steps:", "if: false\nsteps:", True),
        ("under=90", "under=10", True),
    ],
)
def test_workflows_that_loosen(old, new, loosens):
    workflow = "runs-on: ubuntu-latest\npython: [3.11]\nsteps:\n- uses: actions/checkout@v3\n- run: pytest\n"
    workflow += "- run: coverage report --fail-under=90\n"
    assert loosens_ci(workflow, workflow.replace(old, new)) is loosens


def test_only_a_test_that_speaks_of_it_may_be_skipped():
    source = b"mac = pytest.mark.skipif(1)\n@mac\ndef test_a(): ...\ndef test_b(): ...\n"
    assert [may_skip("test_a.py", source, name) for name in ("test_a", "test_b")] == [True, False]


GO_TABLE = (
    "package a\nfunc TestOne(t *testing.T) {\n\ttests := []struct{ n int }{{1}, {2}}\n\trun(t, tests)\n}\n"
)
GO_MORE = "package a\nfunc (a one) String() string { return b.String() }\nfunc ExampleAdd() {\n\tshow()\n\t// Output: 3\n}\n"
JS = "it.each([1, 2])('adds', n => { ok(add(n, 0) == n); });\n"
JAVA = "class ATest { static Object rows() { return Stream.of(Arguments.of(1, 2)); } }"
POM = "<project><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId>"
POM += "<version>3.1</version></plugin></plugins></build></project>"
FILES = {"python": "test_a.py", "go": "a_test.go", "node": "a.test.js", "maven": "src/test/java/ATest.java"}


def judged(tree_of, language, old, new, path="", new_tests=()):
    path = path or FILES[language]
    task = PlannedTask(key="T1", id="T1", title="", files=[path], tests=path if new_tests else "")
    checked = Recipe(recipe(language).parts, checks=(Check("lint", "true"),), source=DETECTION)
    return Scope(task, checked, tree_of({path: old}), {}).judge(tree_of({path: new}), new_tests)


@pytest.mark.parametrize(
    ("language", "text", "old", "new", "needs_ruling"),
    [
        ("python", PYTHON, "[1, 2]", "[1, 5, 2]", False),
        ("python", PYTHON, "[1, 2]", "[1, 5]", True),
        ("python", PYTHON, "[1, 2]", "[1]", True),
        ("python", PYTHON, "== a\n", "== a\n    b = add(a, 1)\n    assert b > a\n", False),
        ("python", PYTHON, "== a\n", "== a or True\n", True),
        ("python", PYTHON, "== a\n", "== a\n    yield\n", True),
        ("python", PYTHON, "== a\n", "== a\n    pytest.skip()\n", True),
        ("python", PYTHON, "    assert", "    return\n    assert", True),
        ("python", PYTHON, "    assert", '    """Adds."""\n    assert', False),
        ("python", PYTHON, "add(a, 0) == a", "(\n        add(a, 0) == a\n    )", False),
        ("python", PYTHON, "import add\n", "import add\nif TYPE_CHECKING:\n    import os\n", False),
        ("python", PYTHON, "import add\n", "import add\ndef mark():\n    return 1\n", False),
        ("python", "def test_a():\n    assert f() in [1, 2]\n", "2]", "2, 3]", True),
        ("python", "def test_a():\n    assert f() == (1 + 2) * 3\n", "(1 + 2)", "1 + 2", True),
        ("python", "def test_a():\n    assert f() == ','\n", "','", "';'", True),
        ("go", GO_TABLE, "{2}", "{2}, {3}", False),
        ("go", GO_TABLE, "tests)\n", "tests)\n\tmore(t)\n", False),
        ("go", GO_TABLE.replace("tests", "want"), "{2}", "{2}, {3}", True),
        ("go", GO_TABLE, "package a", "//go:build ignore\n\npackage a", True),
        ("go", GO_MORE, "Output: 3", "Output: 4", True),
        ("go", GO_MORE, "package a\n", 'package a\nfunc (a *two) String() string { return "" }\n', False),
        ("node", JS, "[1, 2]", "[1, 2, 3]", False),
        ("node", JS, JS, JS + "for (const n of all) { it(`has ${n}`, () => ok(n)); }\n", False),
        ("node", JS, JS, JS + "for (const n of all) { rig(n); it('has', () => ok(n)); }\n", True),
        ("node", JS, JS, JS + "it.only('other', () => {});\n", True),
        ("node", JS, JS, f"describe('skipping', () => {{ {JS} }});\n", False),
        ("node", JS, JS, f"describe.skip('all', () => {{ {JS} }});\n", True),
        ("node", JS, "n =>", "(n) =>", False),
        ("maven", JAVA, "2))", "2), Arguments.of(3, 4))", False),
        ("maven", JAVA, "1, 2", "1, 3", True),
    ],
)
def test_only_what_may_weaken_an_old_test_needs_a_ruling(language, text, old, new, needs_ruling, tree_of):
    assert old in text
    work = judged(tree_of, language, text, text.replace(old, new))
    assert (work.violations, bool(work.protected)) == ([], needs_ruling)


def test_the_testers_new_test_may_not_even_grow(tree_of):
    assert judged(tree_of, "python", PYTHON, PYTHON + "    add(1, 1)\n", new_tests=["test_one"]).violations


@pytest.mark.parametrize(
    ("old", "new", "loosens"),
    [("3.1", "3.2", False), ("</plugin>", "<configuration><skip>true</skip></configuration></plugin>", True)],
)
def test_a_plugins_version_is_no_setting(old, new, loosens, tree_of):
    assert bool(judged(tree_of, "maven", POM, POM.replace(old, new), "pom.xml").protected) is loosens
