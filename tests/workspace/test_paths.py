import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.workspace.paths import UnsafePath, clean_relative, inside


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        ("a.py", "a.py"),
        ("./src//a.py", "src/a.py"),
        (".\\src\\a.py", "src/a.py"),
        ("docs/./指南 一.md", "docs/指南 一.md"),
        ("src/", "src"),
        (".gitignore", ".gitignore"),
        (".github/workflows/ci.yml", ".github/workflows/ci.yml"),
        ("app/[...slug]/-index.tsx", "app/[...slug]/-index.tsx"),
        ("/".join("d" * 32), "/".join("d" * 32)),
    ],
)
def test_untidy_paths_are_normalised(written, clean):
    assert clean_relative(written) == clean


@pytest.mark.parametrize(
    ("reason", "paths"),
    [
        ("names no file", ["", ".", "./", "  "]),
        ("not relative", ["/etc/x", "\\\\host\\x", "C:\\x", "c:x", "~/x", "./~root/x"]),
        (r"'\.\.'", ["..", "a/../b", "a\\..\\..\\b"]),
        (r"\.git", [".git", "a/.GIT/config", ".git./x", ".git /x", "GIT~1/x", ".git::$INDEX_ALLOCATION/x"]),
        ("control", ["a\nb", "a\0", "\x1b[2J", ".g\u200cit/x", "a\u202eb", "\ud800"]),
        ("option", ["-rf", "./--help"]),
        ("levels", ["/".join("d" * 33)]),
        ("longer", ["a" * 256, "字" * 86, "a/" * 5_000_000]),
    ],
)
def test_refusals_say_why(reason, paths):
    for path in paths:
        with pytest.raises(UnsafePath, match=reason):
            clean_relative(path)


@given(
    st.lists(st.sampled_from(["/", "\\", ".", "..", "a", ".git", "~", "-", "C:", " "]) | st.text(max_size=2))
)
def test_whatever_is_accepted_stays_inside_and_is_already_clean(pieces):
    try:
        clean = clean_relative("".join(pieces))
    except UnsafePath:
        return
    assert os.path.normpath(f"/root/{clean}") == f"/root/{clean}"
    assert ".git" not in clean.lower().split("/")
    assert clean_relative(clean) == clean


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "tree"
    (root / ".git").mkdir(parents=True)
    (root / "src").mkdir()
    (tmp_path / "back").symlink_to(root / "src")
    links = {"out": tmp_path, "dangling": "../new", "git": ".git", "loop": "loop", "alias": "src"}
    for name, target in {**links, "past_loop": "loop/../out"}.items():
        (root / name).symlink_to(target)
    return root


def test_paths_inside_the_tree_are_joined_to_it(root):
    assert inside(root, ".") == inside(root, "./") == root
    assert inside(root, "new\\file.py") == root / "new/file.py"
    assert inside(root, "alias/a.py") == root / "alias/a.py"
    assert inside(root / "alias", "a.py") == root / "alias/a.py"


@pytest.mark.parametrize(
    "path", ["", "out", "out/x", "out/back", "dangling", "git/config", "loop/x", "past_loop/x", "../x"]
)
def test_links_cannot_lead_out(root, path):
    with pytest.raises(UnsafePath):
        inside(root, path)
