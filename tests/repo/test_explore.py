import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hive.repo import search
from hive.repo.editor import Editor
from hive.roles.tools.files import TreeFileToolkit
from hive.roles.working_copy import WorkingCopy, Workplace
from hive.settings.schema import Tools
from hive.tools.base import ToolError
from hive.tools.explore import ExploreToolkit
from hive.tools.file import FileToolkit
from hive.workspace.git import git
from hive.workspace.trees import LINK

FILES = {
    "src/cart.py": "class Cart:\n    def total(self):\n        return 1  # --help\n",
    "src/pay.ts": "const pay = () => {\r\n  cart.total()\r\n}",
    "src/[id]\n\udce9.js": "odd = 'Zürich'\n",
    "rows.txt": "".join(f"row {n}\n" for n in range(70)),
    "slow.txt": "a" * 5000 + "!needle\n",
    ".env": "total=swordfish\n",
}
HIDDEN = ".env".__eq__


@pytest.fixture
def tree(tree_of):
    tree = tree_of(FILES)
    return tree.overlay({"link": tree.store.store(".env", LINK)})


@pytest.fixture
def tools(tree):
    return ExploreToolkit(lambda: tree, hidden=HIDDEN)


def test_search(tools):
    assert tools.search("--help") == "[in Cart.total, lines 2-3]\nsrc/cart.py:3: return 1  # --help"
    assert tools.search(r"total\(\)$", "**/*.{ts,tsx}").endswith("src/pay.ts:2: cart.total()")
    assert tools.search("Zürich", "./src/") == "src/[id]\\x0a\\xe9.js:1: odd = 'Zürich'"
    assert "odd" in tools.search("(?i)ODD", "src/[id]\\x0a\\xe9.js")
    assert "!needle [… of a line of 5007" in tools.search("needle")


def test_pages_join_up(tools):
    *first, note = tools.search(r"^row \d").split("\n")
    assert "1-50 of 70" in note and "offset=50" in note
    rest = tools.search(r"^row \d", offset=50).split("\n")
    assert first + rest == [f"rows.txt:{n + 1}: row {n}" for n in range(70)]


def test_mistakes_come_with_a_remedy(tools):
    for call, remedy in [
        (lambda: tools.search("total("), "not a valid regex: missing closing parenthesis"),
        (lambda: tools.search("(a+)+$"), "takes too long"),
        (lambda: tools.search("a\nb"), "one line"),
        (lambda: tools.outline("lib/carts.py"), "Did you mean src/cart.py"),
        (lambda: tools.outline("../x"), "outside the repository"),
        (lambda: tools.find_symbol("a b"), "use search"),
    ]:
        with pytest.raises(ToolError, match=remedy):
            call()


def test_a_search_has_a_deadline(tools, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 0)
    with pytest.raises(ToolError, match="takes too long"):
        tools.search("row")


@pytest.mark.parametrize("most_pathspecs", [0, 200])
def test_hidden_files_are_never_shown(tools, tree, monkeypatch, most_pathspecs):
    monkeypatch.setattr(search, "_MOST_PATHSPECS", most_pathspecs)
    assert "swordfish" not in tools.search("total") + tools.find_symbol("total") + tools.outline("")
    assert "cart.py" in tools.search("total") and ".env" in tools.outline("")
    for path in (".env", "src/../.env", "link"):
        with pytest.raises(ToolError, match="secrets"):
            tree_files(tree, HIDDEN).file_read(path, 0, 9)
        with pytest.raises(ToolError, match="secrets"):
            tools.search("s", path)


def test_outline(tools):
    assert tools.outline("src/cart.py") == "1-3: class Cart:\n  2-3: def total(self):"
    assert tools.outline("src").endswith("src/cart.py: Cart\nsrc/pay.ts: pay")


def test_a_long_outline_says_what_is_left(tree_of):
    tree = tree_of({"a.py": "".join(f"def function_{n}(): pass\n" for n in range(1000))})
    *lines, note = ExploreToolkit(lambda: tree).outline("a.py").split("\n")
    assert note.startswith(f"[{1000 - len(lines)} more definitions")


def test_find_symbol(tools):
    assert tools.find_symbol("Cart.total") == (
        "src/cart.py:2-3: method Cart.total\n    def total(self):\n        return 1  # --help\n\n"
        "Uses of the word total:\n[in pay, lines 1-3]\nsrc/pay.ts:2: cart.total()"
    )


def test_history_stops_at_the_start_and_runs_nothing(tree, tools, tmp_path):
    assert tools.history() == "This project has no history."
    folder, commits = tree.store.folder, [""]
    for number in range(3):
        commits.append(tree.store.commit(tree.with_files({"n": str(number)}), commits[-1], f"Step {number}"))
    for setting in ("core.pager", "diff.external", "gpg.program"):
        git(folder, "config", setting, f"touch {tmp_path}/ran")
    tools = ExploreToolkit(lambda: tree, history=folder, start=commits[2])
    assert tools.history(count=1).endswith("Step 1\n[1 older commits. Raise count, up to 200.]")
    assert tools.history("src").endswith("Step 0") and not (tmp_path / "ran").exists()


def tree_files(tree, hidden=lambda path: False):
    return TreeFileToolkit(WorkingCopy(Workplace(tree)), Editor(), hidden, Tools())


def test_reading_a_tree_agrees_with_reading_a_folder(tree, tmp_path):
    tree.checkout(tmp_path / "checkout")
    files = FileToolkit(tmp_path / "checkout")
    for path, offset, limit in [
        ("rows.txt", 3, 5),
        ("rows.txt", 60, 50),
        ("src/pay.ts", 0, 9),
        ("link", 0, 1),
    ]:
        assert tree_files(tree).file_read(path, offset, limit) == files.file_read(path, offset, limit)


def test_any_arguments_give_text_or_a_tool_error(tools):
    words = st.text("ar.*+?()[]{},\\/-:^$\0\n é\udce9\ud800", max_size=6)

    @settings(max_examples=40)
    @given(words, st.just("") | words)
    def check(pattern, path):
        for call in (lambda: tools.search(pattern, path), lambda: tools.outline(path)):
            try:
                call().encode()
            except ToolError as error:
                str(error).encode()

    check()


def test_the_tools(tools):
    assert {each.name for each in tools.get_tools()} == {"search", "outline", "find_symbol", "history"}
