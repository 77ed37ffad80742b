import os

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from hive import FileToolkit, ToolError
from hive.errors import Stopped
from hive.repo.editor import Editor


@pytest.fixture
def root(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def files(root):
    return FileToolkit(root)


def test_write_edit_read_and_list(files, root):
    files.file_write("src/app.py", "x = 1\n")
    files.file_edit(str(root / "src/app.py"), "1", "2")
    assert files.file_read("./src/app.py") == "x = 2\n"
    assert files.list_dir() == files.list_dir(str(root)) == "src/\nsrc/app.py"
    assert files.list_dir(max_depth=1) == "src/"


def test_pages_say_how_to_go_on(files):
    files.file_write("n.txt", "".join(f"{n}\n" for n in range(600)))
    assert files.file_read("n.txt").endswith("499\n[Lines 1-500 of 600. Go on with offset=500.]")
    assert files.file_read("n.txt", offset=598) == "598\n599\n"
    files.file_write("wide.txt", "x" * 100_000 + "\nend")
    page = files.file_read("wide.txt")
    assert len(page) < 31_000 and page.endswith("offset=1.]")


def test_nothing_outside_is_reached(files, root, tmp_path):
    secret = tmp_path / "workspace" / "secret"
    secret.parent.mkdir()
    secret.write_text("key")
    (root / "link").symlink_to(secret.parent)
    for path in (
        str(secret),
        "../workspace/secret",
        "link/secret",
        f"{root}/../workspace/secret",
        ".git/config",
    ):
        for action in (files.file_read, files.list_dir, lambda path: files.file_write(path, "x")):
            with pytest.raises(ToolError):
                action(path)
    assert secret.read_text() == "key" and files.list_dir() == "link (link)"


def test_may_write_holds_for_every_spelling_and_for_links(root):
    (root / "tests.py").write_text("assert 1")
    (root / "alias.py").symlink_to("tests.py")
    files = FileToolkit(root, may_write=lambda path: "Not yours." if path == "tests.py" else None)
    for path in ("tests.py", "./tests.py", str(root / "tests.py"), "alias.py"):
        with pytest.raises(ToolError, match="Not yours"):
            files.file_write(path, "")
        with pytest.raises(ToolError, match="Not yours"):
            files.file_edit(path, "1", "0")
    assert files.file_read("alias.py") == "assert 1"


def test_an_edit_keeps_line_endings_bom_odd_bytes_and_mode(files, root):
    script = root / "run.sh"
    script.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n# caf\xe9\r\n")
    script.chmod(0o755)
    assert files.file_read("run.sh").startswith("one\ntwo\n")
    files.file_edit("run.sh", "one\ntwo", "1\n2\n3")
    assert script.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n3\r\n# caf\xe9\r\n"
    assert os.access(script, os.X_OK)


def replace_once(text, old, new):
    return Editor().replaced("", text.encode(), old, new).decode()


@settings(suppress_health_check=[HealthCheck.filter_too_much], max_examples=60)
@given(*[st.text("ab\\.\n", max_size=6)] * 4)
def test_an_edit_of_a_crlf_file_mirrors_the_edit_of_an_lf_file(before, old, after, new):
    text = f"{before}{old}{after}\n"
    assume(old and old != new and text.find(old) == text.rfind(old))
    assert replace_once(text, old, new) == text.replace(old, new)
    assert replace_once(text.replace("\n", "\r\n"), old, new) == text.replace(old, new).replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("return", "yield", "lines 2 and 5"),
        ("def sub(a, b):\n  return a - b", "", "line 4:\ndef sub(a, b):\n    return a - b"),
        ("return a * b", "return a + b", "already in the file"),
        ("", "x", "file_write"),
    ],
)
def test_a_miss_helps_the_model(files, old, new, told):
    files.file_write("m.py", "def add(a, b):\n    return a + b\n\ndef sub(a, b):\n    return a - b\n")
    with pytest.raises(ToolError) as raised:
        files.file_edit("m.py", old, new)
    assert told in str(raised.value)


def test_odd_files_are_refused_without_blocking(files, root):
    os.mkfifo(root / "pipe")
    (root / "blob").write_bytes(b"\0\1")
    for path, told in {"pipe": "not a regular", "blob": "binary", ".": "folder", "no": "not exist"}.items():
        with pytest.raises(ToolError, match=told):
            files.file_read(path)
    for path, told in {"pipe": "not a regular", "blob/x": "needs a folder"}.items():
        with pytest.raises(ToolError, match=told):
            files.file_write(path, "x")


def test_size_limits_come_from_arguments_then_settings(root, hermes_home):
    assert FileToolkit(root).max_read_bytes == FileToolkit(root).max_write_bytes == 10_000_000
    (hermes_home / "hive").mkdir(parents=True)
    (hermes_home / "hive/hive.json").write_text('{"tools": {"file_max_write_bytes": 5}}')
    files = FileToolkit(root, max_read_bytes=4)
    files.file_write("a", "12345")
    with pytest.raises(ToolError, match="limit is 5"):
        files.file_write("a", "六七")
    with pytest.raises(ToolError, match="limit is 4"):
        files.file_read("a")


def test_a_listing_is_bounded_and_keeps_the_top(files, root):
    for folder in ("data", "node_modules"):
        (root / folder).mkdir()
        for number in range(400):
            (root / folder / str(number)).touch()
    (root / "zebra.py").touch()
    lines = files.list_dir().splitlines()
    assert len(lines) == 301 and lines[-3:-1] == ["node_modules/ (skipped)", "zebra.py"]


def test_a_full_disk_stops_the_run_and_keeps_the_file(files, monkeypatch):
    files.file_write("a", "old")
    monkeypatch.setenv("HIVE_FAULT", "tool_write.before:1:full")
    with pytest.raises(Stopped, match="disk is full"):
        files.file_write("a", "new")
    assert (files.file_read("a"), files.list_dir()) == ("old", "a")
