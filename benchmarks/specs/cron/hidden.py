import subprocess
import sys
from datetime import datetime

import pytest
from cronplan.fields import parse_field
from cronplan.schedule import Schedule

at = datetime.fromisoformat


def run(*arguments):
    command = [sys.executable, "-m", "cronplan", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=20)


def test_steps_and_lists():
    assert parse_field("*/5", 1, 12) == [1, 6, 11]
    assert parse_field("50/4,3,3-4", 0, 59) == [3, 4, 50, 54, 58]
    assert parse_field("57/1", 0, 59) == [57, 58, 59]


def test_names():
    assert parse_field("Feb-APR/2,1", 1, 12, {"feb": 2, "apr": 4}) == [1, 2, 4]


@pytest.mark.parametrize("text", ["60", "5-2", "*/0", "1,,2", "1-2-3", "+5", "1_0", "*-5"])
def test_bad_fields(text):
    with pytest.raises(ValueError):
        parse_field(text, 0, 59)


@pytest.mark.parametrize("text", ["* * * *", "* * * * * *", "@never", "* 24 * * *", "* * 0 * *"])
def test_bad_schedules(text):
    with pytest.raises(ValueError):
        Schedule(text)


@pytest.mark.parametrize(
    ("text", "start", "following"),
    [
        ("* * * * *", "2030-12-31T23:59:30.5", "2031-01-01T00:00"),
        ("0  0\t* * 7", "2030-01-01T00:00", "2030-01-06T00:00"),
        ("30 8 * mar sun-tue", "2030-01-01T00:00", "2030-03-03T08:30"),
        ("0 0 13 * fri", "2030-01-11T00:00", "2030-01-13T00:00"),
        ("0 0 */2 * fri", "2030-01-01T00:00", "2030-01-11T00:00"),
        ("0 0 1-31 * fri", "2030-01-01T00:00", "2030-01-02T00:00"),
        ("0 0 29 2 *", "2096-03-01T00:00", "2104-02-29T00:00"),
        ("@weekly", "2030-01-06T00:00", "2030-01-13T00:00"),
        ("@monthly", "2030-01-31T12:00", "2030-02-01T00:00"),
    ],
)
def test_after(text, start, following):
    assert Schedule(text).after(at(start)) == at(following)


def test_matches_ignores_seconds():
    assert Schedule("@hourly").matches(at("2030-01-01T05:00:59"))
    assert not Schedule("@yearly").matches(at("2030-02-01T00:00"))


def test_never():
    with pytest.raises(ValueError):
        Schedule("* * 30 2 *").after(at("2030-01-01T00:00"))


def test_command():
    done = run("0 12 31 * *", "--from", "2030-01-31T12:00", "--count", "2")
    assert (done.returncode, done.stdout) == (0, "2030-03-31 12:00\n2030-05-31 12:00\n")
    assert len(run("@daily", "--from", "2030-01-01T00:00").stdout.splitlines()) == 5


@pytest.mark.parametrize(
    ("text", "start", "count"),
    [
        ("x", "2030-01-01T00:00", "1"),
        ("@daily", "soon", "1"),
        ("@daily", "2030-01-01T00:00", "0"),
        ("0 0 31 4 *", "2030-01-01T00:00", "1"),
    ],
)
def test_command_refuses(text, start, count):
    done = run(text, "--from", start, "--count", count)
    assert done.returncode == 2
    assert done.stderr
    assert "Traceback" not in done.stderr
