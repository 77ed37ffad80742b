import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hive.repo.excerpts import excerpts, key_files
from hive.repo.map import project_map
from hive.repo.paths import named_in
from hive.repo.ranking import ranked_files

FILLER = "".join(f"def filler_{n}(value):\n    return value + {n}\n\n\n" for n in range(100))
REFUND = "@audited\ndef refund_order(order):\n" + "    order.step()\n" * 45 + "    return order.total"
NOTEBOOK = {
    "cells": [{"cell_type": "code", "source": ["plot(x)"], "outputs": [{"image/png": "QUJD" * 9999}]}]
}
FILES = {
    "shop/billing.py": f"import os\n\n{FILLER}{REFUND}\n\n\n{FILLER}",
    "shop/net.ts": "export function maxRetryCount() {\n  fail(`the line to ${host} went dead after a while`)\n}\n",
    "shop/words.py": "# dead line, dead line; while, went\ndef dead_line(): pass\n",
    "tests/test_billing.py": "def test_refund_order():\n    refund_order(order)\n",
    "docs/refunds.md": "# Refund an order\nTo refund an order, call refund_order.\n",
    ".env": "PASSWORD=swordfish\n",
    "plot.ipynb": json.dumps(NOTEBOOK),
    "caf\udce9.py": "def espresso(): pass\n",
}


@pytest.fixture
def tree(tree_of):
    return tree_of(FILES)


def test_the_right_file_comes_first(tree):
    for request, path in {
        "Refunding an order gives the wrong total": "shop/billing.py",
        "Raise the max retry count": "shop/net.ts",
        'I get "the line to example.org went dead after a while"': "shop/net.ts",
        "Improve the docs on how to refund an order": "docs/refunds.md",
        "Refunds are wrong, see words.py.": "shop/words.py",
    }.items():
        assert ranked_files(tree, request)[0] == path, request


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("read os.environ, or data.py", []),
        ("see `.env`.", [".env"]),
        ('File "/home/me/app/src/a.py", line 3', ["src/a.py"]),
        ("./src/a.py:12 and my notes.txt", ["my notes.txt", "src/a.py"]),
        ("build it with the Makefile", ["Makefile"]),
        ("index.js", []),
    ],
)
def test_a_path_is_named_only_as_a_whole_token(text, named):
    paths = [".env", "src/a.py", "my notes.txt", "build", "Makefile", "x/index.js", "y/index.js"]
    assert named_in(text, paths) == named


def test_a_large_file_is_shown_by_whole_definitions(tree):
    (excerpt,) = excerpts(tree, ["shop/billing.py"], "`refund_order` is wrong", 2500)
    assert not excerpt.whole and REFUND in excerpt.text and "import os" in excerpt.text


def test_a_notebook_is_its_cells(tree):
    (excerpt,) = excerpts(tree, ["plot.ipynb"], "", 500)
    assert (excerpt.text, excerpt.whole) == ("# %% cell 1 [code]\nplot(x)\n", False)


def test_hidden_files_are_listed_and_never_read(tree):
    hidden = ".env".__eq__
    assert ".env" in project_map(tree, "", 2000, hidden=hidden).split("\n")
    assert "swordfish" not in str(key_files(tree, "PASSWORD in .env", 9000, hidden=hidden))
    assert ranked_files(tree, "swordfish")[0] == ".env"
    assert ranked_files(tree, "swordfish", hidden=hidden) == ranked_files(tree, "", hidden=hidden)


def test_a_name_that_is_not_utf_8_is_escaped(tree):
    name = ranked_files(tree, "espresso")[0]
    assert name == "caf\\xe9.py" == excerpts(tree, [name], "", 500)[0].path


def test_an_empty_project(tree_of):
    assert (project_map(tree_of({}), "a `b c`", 100), key_files(tree_of({}), "a", 100)) == ("", [])


def test_room_is_never_exceeded(tree):
    @settings(max_examples=25)
    @given(st.integers(-5, 400) | st.integers(400, 9000), st.sampled_from(["", "filler value"]) | st.text())
    def check(room, query):
        assert len(project_map(tree, query, room).encode().decode()) <= max(room, 0)
        for found in (key_files(tree, query, room), excerpts(tree, FILES, query, room)):
            assert sum(len(each.path) + len(each.text) for each in found) <= max(room, 0)

    check()
