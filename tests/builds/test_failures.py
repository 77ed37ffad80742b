"""What the machine or a brief gets wrong ends in one message."""

import subprocess
from pathlib import Path

import pytest

from hive.roles.architect import to_brief
from tests.support.team import IDEA, brief, finished, hive, hive_process


@pytest.mark.parametrize(
    "command", [["build", IDEA, "--model", "m", "--base-url", "http://127.0.0.1:1"], ["init"], ["lang", "zh"]]
)
def test_a_home_that_cannot_be_written(command, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # which stops root too, as a mode would not
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "file/home"))
    ran = hive(*command)
    assert ran.status and str(tmp_path / "file") in ran.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written():
    with Path("/dev/full").open("w") as full:
        ran = finished(hive_process("list", stdout=full, stderr=subprocess.PIPE))
    assert ran.status == 4 and ran.stderr.startswith("hive: The disk is full")
    assert len(ran.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("written", "kind"), [("CLI.", "cli"), ("Web app", "web"), (" refactor ", "refactor")]
)
def test_a_kind_is_read_as_people_write_it(written, kind):
    assert to_brief(brief(kind=written)).kind == kind


def test_an_unknown_kind_is_named(capfd):
    assert to_brief(brief(kind="firmware")).kind == ""
    assert "'firmware' is left out" in capfd.readouterr().err
