"""Whatever an edit does not name stays exactly as it was."""

import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.repo.editor import EditError, Editor
from hive.repo.formats import parse_error
from hive.roles.replies.edits import PlainReply, edited
from hive.settings.secrets import WITHHELD, redact
from tests.support.repositories import edit
from tests.support.team import files

KEY = "sk-0a1b2c3d4e5f"
EDITOR = Editor(partial(redact, secrets=[KEY], mark=WITHHELD))
PIECES = st.sampled_from(
    [b"a", b" ", b"\t", b"\xfc", b"\xe2\x82", "é".encode(), b"\x0c", b"=======", KEY.encode(), b"\rx"]
)
LINES = st.lists(
    st.tuples(st.lists(PIECES, max_size=4).map(b"".join), st.sampled_from([b"\n", b"\r\n"])),
    min_size=1,
    max_size=8,
)


@given(LINES, st.data(), st.sampled_from([b"", b"\xef\xbb\xbf"]), st.booleans())
def test_every_way_to_change_one_word_changes_only_that_word(lines, data, mark, ends_bare):
    body = b"".join(b"<%d>%s%s" % (number, *line) for number, line in enumerate(lines))
    before = mark + (body.removesuffix(lines[-1][1]) if ends_bare else body)
    word = f"<{data.draw(st.integers(0, len(lines) - 1))}>"
    after, view = before.replace(word.encode(), b"<new>"), EDITOR.view("f", before)
    line = next(each for each in view.split("\n") if word in each) + "\n"
    whole = view.replace(word, "<new>")

    assert KEY not in view
    assert EDITOR.replaced("f", before, word, "<new>") == after
    assert edited(EDITOR, "f", before, edit(line, line.replace(word, "<new>"))) == after
    assert EDITOR.rewritten(before, whole) == after
    assert EDITOR.rewritten(before, whole.removesuffix("\n") + "\n", from_block=True) == after


@pytest.mark.parametrize("underline", ["======", "=======", "========="])
def test_a_heading_is_no_divider(underline):
    page = f"Title\n{underline}\n\nOld words.\n"
    block = edit(page, page.replace("Old", "New"))
    assert edited(EDITOR, "a.rst", page.encode(), block).decode() == page.replace("Old", "New")


@pytest.mark.parametrize(
    ("before", "text"),
    [
        (b"a = 'Z\xfcrich'\nb = 1\n", "a = 'Zürich'\nb = 2\n"),
        (b"a = '\xfc'\nb = '\xe4'\n", "c = '\ufffd'\n"),
        (b"a = 1\n", f"a = '{WITHHELD}'\n"),
        (None, f"a = '{WITHHELD}'\n"),
    ],
)
def test_what_was_shown_altered_is_restored_or_refused(before, text):
    with pytest.raises(EditError):
        EDITOR.rewritten(before, text)


@pytest.mark.parametrize("indent", [None, 1, 4])
def test_a_notebook_is_shown_and_edited_by_its_cells(indent):
    plot = {"output_type": "display_data", "data": {"image/png": "A" * 50_000}, "metadata": {"source": "x"}}
    cells = [{"cell_type": "code", "outputs": [plot], "source": ["x = 1\n", 'print("é")']}]
    before = json.dumps({"cells": cells}, indent=indent).encode()
    assert EDITOR.view("n.ipynb", before) == '# %% cell 1 [code]\nx = 1\nprint("é")\n'
    after = edited(EDITOR, "n.ipynb", before, edit('print("é")\n', 'y = "\\\\"\nprint(y)\n'))
    cells[0]["source"][1:] = ['y = "\\\\"\n', "print(y)"]
    assert after == json.dumps({"cells": cells}, indent=indent).encode()


@pytest.mark.parametrize(
    ("path", "sound", "broken"),
    [
        ("a.JSON", b'\xef\xbb\xbf{"a": 1}', b'{"a": 1,}'),
        ("a.toml", b"a = 1\r\n", b"a = 1\na = 2"),
        ("a.yml", b"a: !Ref b\n---\nc: 1", b"a: [1"),
        ("pom.xml", b"<a/>", b"<a>"),
        ("setup.cfg", b"[a]\nb = 1", b"b = 1"),
    ],
)
def test_structured_files_are_parsed(path, sound, broken):
    assert not parse_error(path, sound) and parse_error(path, broken)


@pytest.fixture
def applied(tree_of):
    tree = tree_of({"cli.py": "def main():\n    print(1)\n", "docs/real.md": "Old\n", "bin/run": "x\n"})
    links = {"README.md": b"docs/real.md", "manual": b"docs", "out": b"../.."}
    tree = tree.overlay({path: tree.store.store(target, "120000") for path, target in links.items()})
    tree = tree.overlay({"bin/run": tree.store.store("x\n", "100755")})

    def apply(text):
        reply = PlainReply(tree, EDITOR, ["cli.py"], ())
        after = reply.apply(text, cut_off=False)
        return {
            path: entry and (entry[:6], after.text(path)) for path, entry in after.changes_since(tree).items()
        }, reply.refusals

    return apply


@pytest.mark.parametrize(
    ("reply", "changes"),
    [
        (files({"README.md": "New\n"}), {"docs/real.md": ("100644", "New\n")}),
        (files({"manual/new.md": "New\n"}), {"docs/new.md": ("100644", "New\n")}),
        (files({"bin/run": "y\n"}), {"bin/run": ("100755", "y\n")}),
        (files({"bin/deploy": "#!/bin/sh\n"}), {"bin/deploy": ("100755", "#!/bin/sh\n")}),
        (files({"lib.rs": "#![no_std]\n"}), {"lib.rs": ("100644", "#![no_std]\n")}),
        (
            "MOVE bin/run -> bin/go\nDELETE cli.py\nDELETE /items",
            {"bin/run": None, "bin/go": ("100755", "x\n"), "cli.py": None},
        ),
        ("cli.py needed no change. Example:\n```python\nmain()\n```", {}),
        ("Try it.\ncli.py\n```bash\npython cli.py\n```", {}),
        (f"<thinking>\n{files({'a.py': 'draft'})}\n</thinking>\nNothing to do.", {}),
        (f"Hm.\n{files({'a.py': 'draft' + chr(10)})}</think>\nNothing to do.", {}),
        (
            files({"a.py": "def f():\n    return 1\n"}) + "To use it:\n" + files({"a.py": "f()\n"}),
            {"a.py": ("100644", "def f():\n    return 1\n")},
        ),
    ],
)
def test_a_plain_reply_changes(applied, reply, changes):
    assert applied(reply) == (changes, [])


def test_a_link_is_no_way_out(applied):
    changes, [refusal] = applied(files({"out/x.py": "x = 1\n"}))
    assert not changes and "link" in refusal
