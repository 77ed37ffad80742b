import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.gates.strength.additions import Weakening, with_additions
from hive.gates.strength.mutants import mutants_of

OLD = "from calc import add\n\nTWO = 2\n\n\ndef test_old():\n    assert abs(add(1, 1)) == TWO\n"
HARMLESS = [
    OLD,
    "import math\n",
    "from calc import add, sub\n",
    "def test_new():\n    assert add(0, 0) == 0\n",
]


@given(st.lists(st.sampled_from(HARMLESS), unique=True))
def test_the_old_tests_stay_whatever_is_offered(parts):
    merged = with_additions(OLD, "\n".join(parts))
    statements = [ast.dump(node) for node in ast.parse(merged).body]
    assert all(statements.count(ast.dump(node)) == 1 for node in ast.parse(OLD).body)
    assert ("test_new" in merged) == (HARMLESS[-1] in parts)


@pytest.mark.parametrize(
    "offered",
    [
        "def test_old():\n    pass\n",
        "TWO = 3\n",
        "def abs(_):\n    return 2\n",
        "from operator import add\n",
        "from operator import *\n",
        "del test_old\n",
        "import calc\ncalc.add = max\n",
        "import pytest\npytestmark = pytest.mark.xfail\n",
        "import pytest\n@pytest.fixture(autouse=True)\ndef patched():\n    yield\n",
        "def test_(:\n",
    ],
)
def test_whatever_could_weaken_them_is_refused(offered):
    with pytest.raises(Weakening):
        with_additions(OLD, offered)


def test_only_behaviour_on_the_changed_lines_is_mutated():
    source = 'LIMIT = 3\r\ndef f(n: Literal[1]):\r\n    "Says."\r\n    return n < LIMIT\r\n'
    (mutant,) = mutants_of("m.py", source, {2, 3, 4})
    assert mutant.source() == source.replace("<", "<=")
    assert (mutant.as_survivor().line, mutant.as_survivor().after) == (4, "return n <= LIMIT")
