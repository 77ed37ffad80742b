"""The gates that read text: the user's examples, tests in source, and placeholders."""

import pytest

from hive.gates.examples.reading import Example, read_checks, same_output
from hive.gates.examples.rendering import render
from hive.gates.static.declared import covering_tests, declared_tests
from hive.gates.static.placeholders import placeholders
from hive.recipes.stacks import load_stacks
from hive.repo.units import without_cases
from hive.settings.schema import Settings
from hive.storage.records import PlannedTask, Suite


@pytest.mark.parametrize(
    "idea",
    [
        ">>> f('a b')\n'x'\n>>> f('')\n[]",
        "Like so:\r\n```python\r\n>>> f('a b')\r\n'x'\r\n>>> f('')\r\n[]\r\n```\r\nThanks",
        "def f(text):\n    \"\"\"Does it.\n    >>> f('a b')\n    'x'\n    >>> f('')\n    []\n    \"\"\"",
        "def f(text):\n    \"\"\"Does it.\n    >>> f('a b')\n    'x'\n    >>> f('')\n    []\"\"\"",
        ">>> f('a b')\n'x'\n>>> f('')\n[]\nIt should be fast, too.",
        "Write f. >>> f('a b') 'x' >>> f('') []",
        "Write f: `>>> f('a b') -> 'x'` and `>>> f('') => []`.",
        "- >>> f('a b')  # 'x'\n- >>> f('') returns [], of course",
        ">>> f('a b')  # two words\n'x'\n\n>>> f('')\n[]\n",
    ],
)
def test_python_examples_are_read_as_people_write_them(idea):
    assert read_checks([idea]).python == (Example("f('a b')", "'x'"), Example("f('')", "[]"))


def test_commands_are_read_and_what_cannot_be_a_check_is_named():
    idea = (
        "It costs\n$ 5 a month.\n\n  $ pip install .\n  $ todo add milk\n  $ todo list\n  1. milk\n\n>>> f(]"
    )
    checks = read_checks([idea, "$ todo list\n1. milk"])
    assert checks.sessions == ((Example("todo add milk"), Example("todo list", "1. milk")),)
    assert checks.unread == ("$ pip install .", ">>> f(]")
    assert not read_checks([">>> import f\n>>> f.g(1)"])
    assert read_checks([">>> f(1) == 2"])


@pytest.mark.parametrize(
    ("got", "want", "same"),
    [
        ("a  b \r\n\nc\n", "a b\nc", True),
        ("id 17 ok", "id ... ok", True),
        ("212", "12", False),
        ("12\nx", "12", False),
        ("aba", "ab...ba", False),
        ("", "0", False),
    ],
)
def test_a_commands_output_is_compared_whole(got, want, same):
    assert same_output(got, want) is same


class EqualsAll:
    def __eq__(self, other):
        return True


@pytest.mark.parametrize(
    ("example", "want", "holds"),
    [
        (lambda: "a", '"a"', True),
        (lambda: [0.1 + 0.2], "[0.3]", True),
        (lambda: {"b": 1, "a": 2}, "{'a': 2, 'b': 1}", True),
        (lambda: print("hi there"), "hi there", True),
        (lambda: int("x"), "Traceback (most recent call last):\nValueError: bad", True),
        (lambda: 1, "True", False),
        (lambda: "3", "3", False),
        (lambda: "a  b", "'a b'", False),
        (lambda: None, "ValueError", False),
        (lambda: int("x"), "3", False),
        (EqualsAll, "3", False),
    ],
)
def test_an_examples_value_is_compared_as_a_person_would(example, want, holds):
    names = {}
    exec(render([]), names)
    if holds:
        assert names["shows"](example, want) is None
    else:
        with pytest.raises((AssertionError, ValueError)):
            names["shows"](example, want)


TESTS = """import pytest


def near(a, b):
    assert abs(a - b) < 1


@pytest.fixture
def test_data():
    return 1


@pytest.mark.parametrize("n", [1])
def test_r1_helper(n):
    near(f(n), 2)


class TestMore:
    def test_raises(self):
        with pytest.raises(ValueError):
            f(None)


def test_hollow():
    assert f(1) == f(1)
    assert f(2) or True
"""


def test_tests_are_found_in_source_and_can_be_cut_out():
    stack = load_stacks(Settings(), pytest.fail)["python"].recipe
    names = declared_tests("test_f.py", TESTS, stack)
    assert names == ["test_r1_helper", "test_raises", "test_hollow"]
    suite = Suite("test_f.py", "", names, names, covers={"test_raises": [2]})
    both, one = (PlannedTask(key="T", id="T", title="", requirements=each) for each in ([1, 2], [2]))
    assert covering_tests(suite, names, both, 1) == ["test_r1_helper"]
    assert covering_tests(suite, names, both, 2) == ["test_raises"]
    assert covering_tests(suite, names, one, 2) == ["test_raises", "test_hollow"]
    cut = without_cases("test_f.py", TESTS.encode(), {"test_r1_helper", "test_raises"}).decode()
    assert declared_tests("test_f.py", cut, stack) == ["test_hollow"]
    assert "parametrize" not in cut


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f():\n    pass\n"),
        ("a.py", 'def f():\n    """Does it."""\n'),
        ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError\n"),
        ("a.py", "import os\n...\n"),
        ("a.py", "def f():\n    # TODO: handle it\n    return 1\n"),
        ("a.py", "# (rest of the code remains the same)\n"),
        ("a.ts", "// ... existing code ...\n"),
        ("a.ts", "function f() { throw new Error('Not implemented'); }\n"),
    ],
)
def test_a_placeholder_is_found(path, text):
    assert list(placeholders(path, text))


@pytest.mark.parametrize(
    "text",
    [
        "class A(ABC):\n    @abstractmethod\n    def f(self):\n        pass\n",
        "class A(Protocol):\n    def f(self): ...\n",
        "class A:\n    def f(self):\n        raise NotImplementedError\nclass B(A):\n    def f(self):\n        return 1\n",
        "class H(BaseHTTPRequestHandler):\n    def log_message(self, *a):\n        pass\n",
        '@click.group()\ndef cli():\n    """Tools."""\n',
        "class Oops(Exception):\n    pass\n",
        "# TODO list storage\nMARK = '# TODO: in a string'\n",
        "# Skip the header; the rest of the file holds the rows.\n",
    ],
)
def test_honest_code_is_no_placeholder(text):
    assert list(placeholders("a.py", text)) == []
