import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.repo.editor import Editor
from hive.roles import schemas
from hive.roles.prompts import fenced
from hive.roles.replies.edits import edited
from hive.roles.replies.files import read_files
from hive.roles.replies.objects import InvalidReply, checked, read_json

CODE = "def add(a, b):\n    return a + b\n"
BLOCK = f"```python\n{CODE}```\n"
README = "# Calc\n\n```sh\ncalc 1 2\n```\n\nIt prints:\n\n```\n3\n```\n\nThat is all.\n"


def delivered(reply, expected=("calc.py",)):
    return {block.path: block.text for block in read_files(reply, expected)}


@pytest.mark.parametrize(
    "reply",
    [
        *(
            f"{heading}\n{BLOCK}"
            for heading in (
                "calc.py",
                "**calc.py**",
                "### `calc.py`",
                "File: ./calc.py",
                "**File:** `calc.py`",
                "1. calc.py (new):\n",
                "文件：calc.py",
                "Here is the code for `calc.py`:",
                "Sure!",
            )
        ),
        f"calc.py\n{BLOCK}".replace("\n", "\r\n"),
        f"```python:calc.py\n{CODE}```",
        f'```python title="calc.py"\n{CODE}```',
        f"```\ncalc.py\n{CODE}```",
        f"~~~\n{CODE}~~~",
        f"calc.py\n```python\n{CODE}",
        "- calc.py\n  ```python\n  def add(a, b):\n      return a + b\n  ```",
        CODE,
        f"<think>\ncalc.py\n```python\ndraft = 1\n```\n</think>\n{BLOCK}",
        f"{BLOCK}\nRun calc.py like so:\n```bash\npython calc.py\n```\nOr:\n```python\nprint(add(1, 2))\n```",
        f"calc.py\n```python\nfirst = 'draft'\n```\nOn reflection:\n\ncalc.py\n{BLOCK}",
        f"{BLOCK}\nA test:\n```python\ndef test_a():\n    pass\ndef test_b():\n    pass\n```",
    ],
)
def test_an_untidy_reply_delivers_the_file(reply):
    assert delivered(reply) == {"calc.py": CODE}


@pytest.mark.parametrize("fence", ["```", "````"])
@pytest.mark.parametrize("language", ["", "markdown"])
def test_a_readme_keeps_its_own_fences_wherever_it_stands(fence, language):
    readme, code = f"README.md\n{fence}{language}\n{README}{fence}\n", f"calc.py\n{BLOCK}"
    for reply in (readme + code, code + readme, f"{readme}\ncalc.py\n```\n{CODE}```\n"):
        assert delivered(reply, ["calc.py", "README.md"]) == {"calc.py": CODE, "README.md": README}


def test_a_file_name_inside_a_readme_starts_no_new_file():
    readme = "Input:\n```\n1\n```\ndata.csv\n```csv\na,b\n```\n"
    assert delivered(f"README.md\n````\n{readme}````\n", ["README.md"]) == {"README.md": readme}


@pytest.mark.parametrize(
    "reply", ["I wrote calc.py and it works.", "Run it:\n```sh\npython calc.py\n```", ""]
)
def test_talk_about_a_file_is_no_file(reply):
    assert delivered(reply) == {}


def test_edits_to_documents_stay_apart_and_may_hold_fences():
    edit = "<<<<<<< SEARCH\n```\nold\n=======\n```\nnew\n>>>>>>> REPLACE\n"
    reply = f"docs/api.rst\n```\n{edit}```\n\nCHANGELOG\n```\n{edit}```\n"
    assert delivered(reply) == {"docs/api.rst": edit, "CHANGELOG": edit}


def test_edits_must_match_once_and_keep_line_endings():
    edit = "<<<<<<< SEARCH\n{}\n=======\nc = 3\n>>>>>>> REPLACE\n".format
    assert edited(Editor(), "a", b"a = 1\r\nb = 2\r\n", edit("b = 2")) == b"a = 1\r\nc = 3\r\n"
    assert edited(Editor(), "a", b"xb = 2\nb = 2", edit("b = 2")) == b"xb = 2\nc = 3"
    for original, block in ((b"a\na\n", edit("a")), (b"a\n", edit("z")), (b"a\n", edit("a")[:-16])):
        with pytest.raises(ValueError, match=r"once|not found|lacks"):
            edited(Editor(), "a", original, block)


@pytest.mark.parametrize(
    "reply",
    [
        'My view:\n```json\n{"verdict": "minor", "issues": [{"file": "a.py", "message": "m"}]}\n```\nThanks!',
        "{'verdict': 'minor', 'issues': [{'file': 'a.py', 'message': 'm'},],}",
        '{"Verdict": "MINOR", "issues": {"file": "a.py", "message": "m", "requirement": null}, "score": 3}',
        'Not {"verdict": "pass"} but {"verdict": "minor", "issues": [{"file": "a.py", "message": "m"}]}',
        'Not {"verdict": "pass"} but {verdict: "minor", issues: [{file: "a.py", message: "m"}]}',
        '<think>{"verdict": "pass"}</think>{"verdict": "minor", "issues": [{"file": "a.py", "message": "m"}]}',
    ],
)
def test_untidy_json_is_read(reply):
    assert read_json(reply, schemas.OPINION) == {
        "verdict": "minor",
        "issues": [{"file": "a.py", "message": "m"}],
    }


@pytest.mark.parametrize(
    "reply",
    [
        '{"verdict": "pass',
        '{"verdict": "pass", "issues": [{"file": "a.py"}',
        '{"verdict": "fatal", "issues": [{"verdict": "pass"}, {"message": "cut',
        '{"verdict": "pass|minor|fatal"}',
        '<think>{"verdict": "pass"}',
        "pass",
        "[" * 100_000,
    ],
    ids=lambda reply: reply[:30],
)
def test_a_broken_reply_is_never_read_as_a_pass(reply):
    with pytest.raises(InvalidReply):
        read_json(reply, schemas.OPINION)


def test_a_reply_cut_off_by_length_is_invalid_even_if_it_parses():
    with pytest.raises(InvalidReply, match="cut off"):
        read_json('{"verdict": "pass"}', schemas.OPINION, cut_off=True)


PIECES = st.sampled_from(
    [
        "```",
        "````",
        "~~~",
        "\n",
        "\n",
        " ",
        "calc.py",
        "README.md",
        "python",
        "{",
        "}",
        "[",
        "]",
        '"',
        ":",
        ",",
        "\\",
    ]
) | st.sampled_from(
    ['"verdict"', '"pass"', '"tasks"', '"title"', "null", "1", "<think>", "</think>", "\x00", "def f"]
)
NOISE = st.lists(PIECES | st.text(max_size=3), max_size=40).map("".join)
LINES = st.lists(PIECES | st.text(st.characters(categories=["L", "N", "P"]), max_size=8), min_size=1).map(
    "".join
)
PROSE = st.text("abc .,!\n", max_size=40)


@given(NOISE)
def test_any_text_gives_files_or_a_valid_value_or_invalid_reply(text):
    assert all(block.path for block in read_files(text, ["calc.py"]))
    for schema in (schemas.OPINION, schemas.PLAN, schemas.BRIEF):
        with suppress(InvalidReply):
            value = read_json(text, schema)
            assert checked(value, schema) == value


@given(st.dictionaries(st.sampled_from(["a.py", "pkg/b.ts", "README.md"]), LINES, min_size=1), PROSE)
def test_properly_fenced_files_come_back_exactly(contents, prose):
    contents = {path: f"x\n{text}x\n" for path, text in contents.items()}
    reply = "".join(f"{prose}\n{path}\n{fenced(text)}\n" for path, text in contents.items())
    assert delivered(reply, list(contents)) == contents


@given(st.lists(st.text(st.characters(categories=["L", "P"]), min_size=1), max_size=3), PROSE, st.data())
def test_json_survives_prose_but_no_part_of_it_passes_for_the_whole(messages, prose, data):
    value = {"verdict": "fatal", "issues": [{"message": message} for message in messages]}
    text = json.dumps(value)
    assert read_json(f"{prose}{text}{prose}", schemas.OPINION) == value
    with pytest.raises(InvalidReply):
        read_json(text[: data.draw(st.integers(0, len(text) - 1))], schemas.OPINION)
