import pytest
from sheet.formula import FormulaError, evaluate
from sheet.grid import Sheet
from sheet.refs import expand, locate, name_of

CELLS = {"A1": 1, "A2": "text", "A4": 5, "B1": -2.5}


def filled(**cells):
    grid = Sheet()
    for name, value in cells.items():
        grid.set(name, value)
    return grid


def test_names_both_ways():
    assert [locate(name) for name in ("a1", "Z9", "aa10", "ZZ1")] == [(1, 1), (26, 9), (27, 10), (702, 1)]
    assert [name_of(column, 3) for column in (26, 52, 703)] == ["Z3", "AZ3", "AAA3"]


@pytest.mark.parametrize("name", ["A0", "1A", "", "A1B"])
def test_bad_names(name):
    with pytest.raises(ValueError):
        locate(name)


def test_corners_in_any_order():
    assert expand("b1:a2") == ["A1", "B1", "A2", "B2"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - 8 / 4 / 2", 6),
        ("2 * -(1 - 4) - -1", 7),
        (" a1 + C9 ", 1),
        ("sum(A1:A4, 2 * 2, B1)", 7.5),
        ("COUNT(A1:B4)", 3),
        ("MIN(A1:A4) + MAX(C1:C3)", 1),
        ("MAX(MIN(3, 4), A1 + 1)", 3),
    ],
)
def test_values(text, value):
    assert evaluate(text, CELLS.get) == value


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("1 / C9", "#DIV/0!"),
        ("A2 + 1", "#VALUE!"),
        ("SUM(A2)", "#VALUE!"),
        ("MEAN(1)", "#NAME?"),
        ("1 +", "#SYNTAX!"),
        ("1 2", "#SYNTAX!"),
        ("SUM()", "#SYNTAX!"),
        ("A1:A4", "#SYNTAX!"),
        ("2 ** 3", "#SYNTAX!"),
    ],
)
def test_errors(text, code):
    with pytest.raises(FormulaError) as raised:
        evaluate(text, CELLS.get)
    assert raised.value.code == code


def test_values_follow_changes():
    grid = filled(a1=1, B1="=A1+1")
    assert grid.get("b1") == 2
    grid.set("A1", None)
    assert (grid.get("A1"), grid.get("B1")) == (None, 1)


def test_errors_spread_through_ranges():
    assert filled(A1="=1/0", A2=1, B1="=SUM(A1:A2)", C1="=B1").get("C1") == "#DIV/0!"


def test_text_that_looks_like_an_error_is_text():
    assert filled(A1="#DIV/0!", A2=2, B1="=SUM(A1:A2)").get("B1") == 2


def test_cycles_and_their_repair():
    grid = filled(A1="=B1", B1="=SUM(A1:A2)", C1="=A1+1")
    assert [grid.get(name) for name in ("A1", "B1", "C1")] == ["#CYCLE!"] * 3
    grid.set("B1", 4)
    assert grid.get("C1") == 5


def test_a_sheet_refuses_bad_names():
    with pytest.raises(ValueError):
        Sheet().set("7", 1)
    with pytest.raises(ValueError):
        Sheet().get("A0")


def test_a_long_chain():
    assert filled(A1=1, **{f"A{row + 1}": f"=A{row}+1" for row in range(1, 2001)}).get("A2001") == 2001


def test_shared_cells_are_computed_once():
    assert filled(A1=1, **{f"A{row + 1}": f"=A{row}+A{row}" for row in range(1, 41)}).get("A41") == 2**40
