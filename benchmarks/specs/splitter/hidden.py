import subprocess
import sys

import pytest
from splitter.group import Group
from splitter.money import parse, share, show


def run(tmp_path, rows):
    if rows is not None:
        (tmp_path / "trip.csv").write_text(f"payer,amount,among\n{rows}", encoding="utf-8")
    command = [sys.executable, "-m", "splitter", tmp_path / "trip.csv"]
    return subprocess.run(command, capture_output=True, text=True)


def test_parse():
    assert [parse(text) for text in ("12", "12.5", " 12.50 ", "-0.05", "0.29")] == [1200, 1250, 1250, -5, 29]


def test_parse_is_exact():
    assert parse("90071992547409.93") == 9007199254740993


@pytest.mark.parametrize("text", ["1.005", "1e3", "1,000", "", "nan", "1_0"])
def test_parse_refuses(text):
    with pytest.raises(ValueError):
        parse(text)


def test_show():
    assert [show(cents) for cents in (0, 5, -5, -1250, 100000)] == [
        "0.00",
        "0.05",
        "-0.05",
        "-12.50",
        "1000.00",
    ]


def test_spare_cents_go_to_the_largest_remainders():
    assert share(10, [1, 2, 4]) == [1, 3, 6]
    assert share(2, [1, 1, 1]) == [1, 1, 0]
    assert share(0, [3, 1]) == [0, 0]


@pytest.mark.parametrize("weights", [[], [1, 0]])
def test_share_refuses(weights):
    with pytest.raises(ValueError):
        share(10, weights)


def test_balances_are_in_order_and_include_the_payer():
    group = Group()
    group.add("zed", 900, {"bob": 2, "ann": 1})
    assert list(group.balances().items()) == [("ann", -300), ("bob", -600), ("zed", 900)]


@pytest.mark.parametrize(("cents", "among"), [(0, ["a"]), (5, []), (5, ["a", "a"]), (5, {"a": 1, "b": 0})])
def test_a_refused_expense_records_nothing(cents, among):
    group = Group()
    with pytest.raises(ValueError):
        group.add("p", cents, among)
    assert group.balances() == {}


def test_settle_chooses_again_at_each_step():
    group = Group()
    group.add("a", 600, ["c"])
    group.add("b", 500, {"c": 1, "d": 4})
    before = dict(group.balances())
    assert group.settle() == [("c", "a", 600), ("d", "b", 400), ("c", "b", 100)]
    assert group.balances() == before


def test_settle_breaks_ties_by_name():
    group = Group()
    group.add("y", 100, ["b"])
    group.add("x", 100, ["a"])
    assert group.settle() == [("a", "x", 100), ("b", "y", 100)]


def test_command(tmp_path):
    done = run(tmp_path, "ann,30,ann bob:2\nbob,1.50,ann\n")
    assert (done.returncode, done.stdout) == (0, "bob pays ann 18.50\n")


def test_command_with_nothing_owed(tmp_path):
    assert run(tmp_path, "ann,3,ann\n").stdout == "all settled\n"


@pytest.mark.parametrize("row", ["ann,x,bob", "ann,3", "ann,3,bob bob", "ann,3,bob:x"])
def test_command_names_a_bad_row(tmp_path, row):
    done = run(tmp_path, f"ann,3,bob\n{row}\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("line 3: ")


def test_command_without_the_file(tmp_path):
    done = run(tmp_path, None)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
