"""Edits and secrets, through whole builds."""

import os

import pytest

from tests.support.repositories import (
    SUB,
    calculator,
    changed,
    delivered,
    edit,
    subtraction,
    use,
)
from tests.support.server import Say
from tests.support.team import (
    ADD,
    files,
    git,
    hive,
    plan,
    task,
)

pytestmark = pytest.mark.usefixtures("one_chance")

ADDING_SUB = edit("    return a + b\n", f"    return a + b\n{SUB}")


def test_odd_files_come_through_as_they_were(tmp_path):
    source = b"# coding: latin-1\r\nCITY = 'Z\xfcrich'\r\n" + ADD.replace("\n", "\r\n").encode()
    notes, odd_name = b"\xef\xbb\xbfold\nlast", os.fsdecode(b"caf\xe9.txt")
    project = calculator(tmp_path, {"calc.py": source, "notes.txt": notes, odd_name: "add\n"})
    coder = files({"calc.py": ADDING_SUB, "notes.txt": edit("old\n", "new\n"), "bin/go": "#!/bin/sh\n"})
    ran = changed(project, subtraction(coder=coder))
    assert delivered(ran, "calc.py") == source + SUB.replace("\n", "\r\n").encode()
    assert (delivered(ran, "notes.txt"), delivered(ran, odd_name)) == (
        notes.replace(b"old", b"new"),
        b"add\n",
    )
    assert git(project, "ls-tree", ran.json["branch"], "bin/go").startswith("100755")


def test_a_file_whose_name_is_not_utf8_can_be_deleted(tmp_path):
    project = calculator(tmp_path, {os.fsdecode(b"caf\xe9.txt"): "old\n"})
    coder = [use("shell_exec", command=f"rm caf*; printf %s '{SUB}' >> calc.py"), "Done."]
    ran = changed(project, subtraction(coder=coder))
    assert git(project, "ls-tree", "--name-only", ran.json["branch"]).split() == ["calc.py", "tests"]
    assert [hive(command).status for command in ("status", "log", "report")] == [0, 0, 0]


def test_after_a_tool_has_written_blocks_are_prose(tmp_path):
    project = calculator(tmp_path, {"cli.py": "print(1)\n"})
    coder = [use("file_write", path="calc.py", content=ADD + SUB), files({"cli.py": "print(sub(2, 1))\n"})]
    ran = changed(project, subtraction(planner=plan(task(files=["calc.py", "cli.py"])), coder=coder))
    assert delivered(ran, "cli.py") == b"print(1)\n"


def test_a_structured_file_has_to_go_on_parsing(tmp_path):
    project = calculator(tmp_path, {"demo.ipynb": '{"cells": []}\n'})
    ran = changed(project, subtraction(coder=files({"calc.py": ADD + SUB, "demo.ipynb": '{"cells": [}\n'})))
    assert "demo.ipynb does not parse" in ran.json["failure"]["summary"]


def test_redaction_alters_neither_the_code_nor_the_request(tmp_path, monkeypatch):
    token = "ghp_9f8a7b6c5d4e3f2a1b0c"
    for name, value in {
        "SORT_KEY": "created_at",
        "DB_PASSWORD": "shop_admin1",
        "GITHUB_TOKEN": token,
    }.items():
        monkeypatch.setenv(name, value)
    head = f"TOKEN = '{token}'\nUSER = 'shop_admin1'\n"

    def coder(seen):
        shown = seen.text.partition("calc.py\n```\n")[2].partition("```")[0]
        return files({"calc.py": f"{shown}{SUB}\n\nORDER = 'created_at'\n"})

    ran = changed(
        calculator(tmp_path, {"calc.py": head + ADD}),
        subtraction(coder=coder),
        "Add sub, and order by created_at.",
    )
    assert delivered(ran, "calc.py").decode() == f"{head}{ADD}{SUB}\n\nORDER = 'created_at'\n"
    assert all("order by created_at" in seen.text and token not in seen.text for seen in ran.server.requests)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_file_of_secrets_is_sent_only_if_the_user_names_it(tmp_path, is_named):
    project = calculator(tmp_path, {".env": "PASSWORD=swordfish\n", ".env.example": "PASSWORD=\n"})
    calls = [
        ("file_read", {"path": ".env"}),
        ("search", {"pattern": "PASSWORD"}),
        ("shell_exec", {"command": "cat .env"}),
    ]
    team = subtraction(
        planner=plan(task(read=[".env"])), coder=[Say(calls=calls), files({"calc.py": ADD + SUB})]
    )
    ran = changed(project, team, "Add sub. See " + (".env." if is_named else "os.environ."))
    assert ran.status == 0
    assert any("swordfish" in seen.text for seen in ran.server.requests) is is_named
