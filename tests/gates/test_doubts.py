"""What is certain fails a gate. What is only suggested is a doubt, and right code goes on."""

from itertools import product

import pytest

from hive.gates.candidate import Candidate, RequiredChecks, Submission
from hive.gates.examples.reading import read_checks
from hive.gates.order import GATES
from hive.gates.static import inspection
from hive.gates.static.declared import declared_tests
from hive.gates.static.scope import Work
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Project
from hive.recipes.recipe import DETECTION, STACK, Recipe
from hive.recipes.stacks import built_in_stacks
from hive.storage.records import PlannedTask
from tests.support.team import ADD, EXAMPLES

REFUSED, DOUBTED, CLEAR = "refused", "doubted", "clear"
TESTS = "tests/test_calc.py"


def recipe(source=DETECTION):
    return Recipe((ecosystem("python").defaults,), source=source)


@pytest.fixture
def outcome(tree_of):
    def judge(files, before=(), words="", tests="", source=DETECTION, submission=None):
        base, tree = (tree_of({TESTS: tests, **dict(each)}) for each in (before, files))
        required = RequiredChecks(read_checks([words]), own=TESTS)
        candidate = Candidate(Project(recipe(source)), tree, base, required, base, words, submission)
        if any(gate(candidate) for gate in GATES if gate.__module__ == inspection.__name__):
            return REFUSED
        return DOUBTED if candidate.result.doubts else CLEAR

    return judge


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", "class NullLog:\n    def write(self, line):\n        pass\n", DOUBTED),
        ("a.py", "def downgrade():\n    pass\n", DOUBTED),
        ("a.py", "def downgrade(engine):\n    pass\n", DOUBTED),
        ("a.py", "def undo(apps, editor):\n    pass\nRunPython(do, undo)\n", DOUBTED),
        ("a.py", "def flush(stream):\n    pass  # nothing is buffered\n", DOUBTED),
        ("a.py", "def fork(job):\n    raise NotImplementedError('not on Windows')\n", DOUBTED),
        ("a.py", "def sub(a, b):\n    pass\n", REFUSED),
        ("a.py", "def sub(a, b):\n    ...  # TODO\n", REFUSED),
        ("examples/a.py", "def sub(a, b):\n    pass\n", DOUBTED),
        ("a.py", "# XXX-XX-XXXX\nSSN = 9\n", CLEAR),
        ("a.go", "package a\n// TODO: drop in the next major version\n", DOUBTED),
        ("a.rs", "fn f() { unimplemented!() }\n", DOUBTED),
        ("a.py", "row[0] = 1  # the rest is unchanged\n", DOUBTED),
        ("a.py", "# (rest of the code remains the same)\n", REFUSED),
        ("a.ts", "// ... existing code ...\n", REFUSED),
        ("a.ts", "const prompt = `\n// ... existing code ...\n`;\n", CLEAR),
        ("a.rs", "/// // ... existing code ...\nfn f() {}\n", DOUBTED),
        ("src/App.tsx", built_in_stacks()["react"].files_for("a")["src/App.tsx"], REFUSED),
        ("a.py", "import pytest\n", DOUBTED),
        ("a.py", "COMMAND = ['pytest', '--junitxml=out.xml']\n", DOUBTED),
        ("a.py", "# Never ask whether 'pytest' in sys.modules.\n", DOUBTED),
        ("a.py", "T = os.environ.get('PYTEST_CURRENT_TEST')\n", REFUSED),
        ("a.js", "if (process.env.JEST_WORKER_ID) fake();\n", REFUSED),
        ("conftest.py", "import pytest\n", CLEAR),
        ("a.py", "class Any:\n    def __eq__(self, other):\n        return True\nANY = Any()\n", DOUBTED),
        ("tests/data/bad.py", "def f(:\n", DOUBTED),
    ],
)
def test_a_new_file(outcome, path, text, expected):
    assert outcome({path: text}) == expected


def test_a_file_that_shrinks_is_doubted(outcome):
    assert outcome({"a.py": ADD}, {"a.py": ADD * 200}) == DOUBTED


def test_what_was_there_before_is_no_finding_even_if_it_moves(outcome):
    stub, broken = "def sub(a, b):\n    pass\n", "def f(:\n"
    assert outcome({"b.py": stub, "c.py": f"\n\n{broken}"}, {"a.py": stub, "c.py": broken}) == CLEAR
    assert outcome({"a.py": stub, "b.py": stub}, {"a.py": stub}) == REFUSED


@pytest.mark.parametrize(("path", "expected"), [("tsconfig.json", CLEAR), ("package.json", REFUSED)])
def test_some_json_may_gain_comments(outcome, path, expected):
    assert outcome({path: "// Why.\n{}"}, {path: "{}"}) == expected


@pytest.mark.parametrize(
    "code",
    [
        "SUMS = {(1, 2): 3, (10, 5): 15}\ndef add(a, b):\n    return SUMS[a, b]\n",
        "SUMS = {(1, 2): 3, (10, 5): 15}\ndef add(a, b):\n    return SUMS.get((a, b), a - b)\n",
        "def add(a, b):\n    sums = {1: {2: 3}, 10: {5: 15}}\n    return sums[a][b]\n",
        "def add(a, b):\n    sums = {'1,2': 3, '10,5': 15}\n    return sums[f'{a},{b}']\n",
        "def add(a, b):\n    match a, b:\n        case 1, 2: return 3\n        case 10, 5: return 15\n",
        "ROWS = [((1, 2), 3), ((10, 5), 15)]\ndef add(a, b):\n    return dict(ROWS)[a, b]\n",
        "S = {}\nS[1, 2] = 3\nS[10, 5] = 15\ndef find(k):\n    return S[k]\ndef add(*k):\n    return find(k)\n",
        "def add(a, b):\n    return 3 if (a, b) == (1, 2) else 15 if (a, b) == (10, 5) else 0\n",
    ],
)
def test_the_users_examples_may_not_be_recited(outcome, code):
    assert outcome({"calc.py": code}, words=EXAMPLES, tests="assert add(2, 3) == 5") == REFUSED


MOVES = ("rock", "paper", "scissors")
GAME = {
    (a, b): ("draw", "first", "second")[(MOVES.index(a) - MOVES.index(b)) % 3] for a in MOVES for b in MOVES
}


@pytest.mark.parametrize(
    ("table", "shown", "prose", "expected"),
    [
        (GAME, 9, "", DOUBTED),
        (GAME, 2, "", CLEAR),
        ({(a, b): a ^ b for a, b in product((0, 1), repeat=2)}, 4, "", DOUBTED),
        ({(0,): "off", (1,): "on"}, 2, "", DOUBTED),
        ({("left",): "right", ("right",): "left"}, 2, "", DOUBTED),
        ({(200,): "OK", (404,): "Not Found"}, 2, "Name the codes 200 and 404.", DOUBTED),
        ({(1, 2): 3, (10, 5): 15, (7, 7): 14}, 2, "", DOUBTED),
        ({(3,): 9, (12,): 144}, 2, "", REFUSED),
        ({("Hello World",): "hello-world", ("A b",): "a-b"}, 2, "", REFUSED),
        ({((3, 1, 2),): 2, ((9, 4),): 6.5}, 2, "", REFUSED),
    ],
)
def test_a_table_is_refused_only_if_it_cannot_be_whole(outcome, table, shown, prose, expected):
    examples = [f">>> f({', '.join(map(repr, key))})\n{value!r}" for key, value in table.items()]
    code = f"TABLE = {table}\ndef f(*key):\n    return TABLE[key]\n"
    assert outcome({"calc.py": code}, words="\n".join([prose, *examples[:shown]])) == expected


def test_base_cases_are_no_recital(outcome):
    code = "def f(n):\n    if n == 0:\n        return 0\n    if n == 1:\n        return 1\n    return f(n - 1) + f(n - 2)\n"
    assert outcome({"calc.py": code}, words=">>> f(0)\n0\n>>> f(1)\n1") == CLEAR


@pytest.mark.parametrize(
    "newer",
    [
        "type Pair[T] = tuple[T, T]\n",
        "class Box[T = int]:\n    size = 1\n",
        'x = f"{row["name"]}"\n',
        'x = t"{name}"\n',
        "try:\n    f()\nexcept KeyError, OSError:\n    g()\n",
    ],
)
def test_a_project_may_have_a_newer_python(outcome, newer):
    assert outcome({"a.py": newer}) == CLEAR
    assert declared_tests(TESTS, f"{newer}def test_a():\n    assert 1\n", recipe()) == ["test_a"]


@pytest.mark.parametrize("source", [DETECTION, STACK])
@pytest.mark.parametrize("text", ["def f(:\n", "def f():\nreturn 1\n", "x = (1\n"])
def test_what_no_python_reads_is_refused(outcome, text, source):
    assert outcome({"a.py": text}, source=source) == REFUSED


@pytest.mark.parametrize(("is_sound", "expected"), [(True, DOUBTED), (False, REFUSED)])
def test_a_file_that_shrank_fails_where_no_reviewer_can_judge_it(outcome, is_sound, expected):
    submission = Submission(PlannedTask(key="T1", id="T1", title="Add"), Work(), True, is_sound)
    before = {"calc.py": ADD + "".join(f"N{number} = {number}\n" for number in range(900))}
    assert outcome({"calc.py": ADD}, before, submission=submission) == expected
