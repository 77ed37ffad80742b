import asyncio
import os
import time
from asyncio import run
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.memory.store import HiveStore
from hive.runtime import ToolError
from hive.tools.alarms import AlarmChecker, AlarmToolkit
from hive.tools.alarms.notify import notification_command
from hive.tools.alarms.when import parse_time

NOW = datetime(2026, 3, 7, 14, 0)  # New York's clocks go forward that night
AWKWARD = '-u "quoted" $(echo) <b>&\\n'


@pytest.fixture
def new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3pm", "2026-03-07 15:00-05:00"),
        ("15:00", "2026-03-07 15:00-05:00"),
        ("9am", "2026-03-08 09:00-04:00"),
        ("14:00", "2026-03-08 14:00-04:00"),
        ("tomorrow 9am", "2026-03-08 09:00-04:00"),
        ("Tomorrow at 3 PM", "2026-03-08 15:00-04:00"),
        ("noon", "2026-03-08 12:00-04:00"),
        ("Monday 8:30", "2026-03-09 08:30-04:00"),
        ("Saturday 9am", "2026-03-14 09:00-04:00"),
        ("2026-06-01 14:30", "2026-06-01 14:30-04:00"),
        ("2026-06-01T14:30:00Z", "2026-06-01 14:30+00:00"),
        ("2:00 UTC+8", "2026-03-09 02:00+08:00"),
    ],
)
def test_times_as_people_write_them(new_york, text, expected):
    assert parse_time(text, NOW) == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize("text", ["today 9am", "2026-03-07 13:00", "2020-01-01 10:00", "March 1 9am"])
def test_a_stated_day_in_the_past_is_not_moved(new_york, text):
    with pytest.raises(ToolError, match="in the past"):
        parse_time(text, NOW)


@pytest.mark.parametrize("text", ["", "soon", "15", "25:00", "tomorrow", "3pm XYZ"])
def test_an_unclear_time_is_refused_with_examples(text):
    with pytest.raises(ToolError, match="Write it like"):
        parse_time(text, NOW)


@given(
    st.lists(st.sampled_from(["tomorrow", "9", "99999", ":", "30", "pm", "-", "+", " ", "UTC", "T", "May"]))
)
def test_any_text_is_a_future_time_or_a_tool_error(words):
    try:
        assert parse_time("".join(words), NOW) > NOW.timestamp()
    except ToolError as error:
        assert "past" in str(error) or "Cannot read" in str(error)


def test_setting_listing_and_cancelling(tmp_path):
    kit = AlarmToolkit(db_path=tmp_path / "app.db", agent_id="me")
    before = time.time()
    run(kit.set_alarm("tea", hours="1", minutes="0.5"))
    (alarm,) = run(HiveStore(tmp_path / "app.db").alarms.pending("me"))
    assert before - 0.001 <= alarm.fire_at - 3630 <= time.time()
    run(kit.set_alarm_at("wake", "tomorrow 9am"))
    with pytest.raises(ToolError):
        run(kit.bound_to("other").cancel_alarm("alarm-1"))
    run(kit.cancel_alarm("alarm-1"))
    assert "wake" in run(kit.list_alarms()) and "tea" not in run(kit.list_alarms())


@pytest.mark.parametrize("seconds", ["0", "-5", "soon", "nan", "inf", "1e30"])
def test_a_bad_delay_is_refused(seconds):
    with pytest.raises(ToolError):
        run(AlarmToolkit(agent_id="me").set_alarm("x", seconds=seconds))


def test_racing_checkers_ring_each_due_alarm_once():
    store, rung = HiveStore(), []
    for number in range(6):
        run(store.alarms.add("me", str(number), time.time() - 1))
    run(store.alarms.add("me", "later", time.time() + 999))

    async def race():
        await asyncio.gather(*(AlarmChecker(store, notify=rung.append).check_once() for _ in range(3)))

    run(race())
    assert sorted(rung) == list("012345")


def test_an_alarm_whose_checker_died_is_rung_by_the_next():
    store = HiveStore()
    run(store.alarms.add("me", "tea", time.time() - 200))
    assert run(store.alarms.claim_due(time.time() - 100))
    assert [alarm.description for alarm in run(AlarmChecker(store, notify=print).check_once())] == ["tea"]


def test_the_text_reaches_the_notifier_as_one_argument(tmp_path, monkeypatch):
    for name in ("notify-send", "osascript"):
        (tmp_path / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/seen\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    run(HiveStore().alarms.add("me", AWKWARD, 0))
    run(AlarmChecker().check_once())
    assert (tmp_path / "seen").read_text().splitlines() == notification_command("HIVE alarm", AWKWARD)[1:]
    assert notification_command("T", AWKWARD, "linux")[-3:] == [
        "--",
        "T",
        '-u "quoted" $(echo) &lt;b&gt;&amp;\\\\n',
    ]
    *script, text = notification_command("T", AWKWARD, "darwin")
    assert text == AWKWARD and "quoted" not in " ".join(script)


def test_without_a_notifier_the_alarm_is_logged(caplog):
    run(HiveStore().alarms.add("me", "tea", 0))
    run(AlarmChecker().check_once())
    assert "Cannot show the alarm 'tea'" in caplog.text
