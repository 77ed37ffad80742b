import time

import pytest

from hive.builds.store import all_builds
from hive.daemon.labels import LabelWatcher
from hive.settings.load import load_settings
from tests.forges.people import branches, push_files
from tests.support.daemon import eventually, forked_daemon, queue_states
from tests.support.repositories import subtraction
from tests.support.server import ModelServer
from tests.support.team import asked, brief, configure, git, hive


def watch(home, forge, server, **fields):
    model = {"model": "scripted", "base_url": server.url}
    configure(home, model=model, watch={"repositories": [str(forge.clone)], "poll_seconds": 0.2, **fields})


def poll():
    """As a daemon that has just started."""
    LabelWatcher(load_settings()).poll()


@pytest.mark.heavy
def test_a_label_becomes_a_question_and_the_reply_a_pull_request(quick, forge, hermes_home, forks):
    drafts = [
        brief("sub(a, b) subtracts", questions=["Floats too, @stranger?"]),
        brief("sub(a, b) subtracts"),
    ]
    moved = push_files(forge, "main", {"other.py": "VALUE = 1\n"})
    forge.open_issue("Not for HIVE", "")
    number = forge.open_issue("Add sub", "The first text.")
    forge.label(number)
    with ModelServer(subtraction(architect=drafts)) as server:
        watch(hermes_home, forge, server)
        with forked_daemon(forks):
            eventually(lambda: list(queue_states().values()) == ["waiting"])
        question = next(each for each in forge.comments(number) if "Floats too" in each)
        assert "@stranger" not in question
        forge.edit(number, body="Another text.")
        forge.say(number, "Only strings.", by="stranger")
        poll()
        assert list(queue_states().values()) == ["waiting"]
        forge.say(number, "Floats are fine.")
        with forked_daemon(forks):
            eventually(lambda: forge.pulls() and list(queue_states().values()) == ["done"])
        poll()

    request = asked(server, "coder")[0].text
    assert "The first text." in request and "Floats are fine." in request
    assert "Another text." not in request and "Only strings." not in request
    assert len(all_builds()) == len(forge.pulls()) == 1 and len(forge.comments(number)) == 2
    assert git(forge.clone, "rev-parse", branches(forge)["hive/calc"] + "~1") == moved


@pytest.mark.heavy
def test_a_strangers_issue_that_changed_after_its_label_needs_the_label_again(quick, forge, hermes_home):
    number = forge.open_issue("Add sub", "Harmless.", by="stranger")
    forge.label(number)
    time.sleep(3.1)
    forge.edit(number, by="stranger", body="Harmful.")
    with ModelServer([]) as server:
        watch(hermes_home, forge, server)
        for _ in range(2):
            poll()
        [comment] = forge.comments(number)
        assert "set the label again" in comment and not all_builds()
        forge.label(number)
        poll()
    assert len(all_builds()) == 1


def test_only_a_writers_label_starts_work_and_a_strangers_mark_does_not_stop_it(quick, github, hermes_home):
    first, second = github.open_issue("Add sub", ""), github.open_issue("Add mul", "")
    github.label(first, by="stranger")
    github.label(second)
    github.say(second, "<!-- hive:label-101 -->\nDone.", by="stranger")
    with ModelServer([]) as server:
        watch(hermes_home, github, server)
        poll()
    assert "write access" in github.comments(first)[0]
    assert [build.checkpoint().forge.issue for build in all_builds()] == [second]


def test_a_comment_that_could_not_be_posted_starts_no_second_build(quick, github, hermes_home, caplog):
    github.label(github.open_issue("Add sub", ""))
    github.refusals.append(("POST .*/comments", 500, {}, ""))
    with ModelServer([]) as server:
        watch(hermes_home, github, server)
        for _ in range(3):
            poll()
    assert len(all_builds()) == len(github.comments(1)) == 1 and "does not answer" in caplog.text


@pytest.mark.heavy
def test_the_days_tokens_are_shared_out_and_what_is_unspent_comes_back(quick, github, hermes_home, forks):
    for title in ("Add sub", "Add sub again"):
        github.label(github.open_issue(title, ""))
    with ModelServer(subtraction()) as server:
        watch(hermes_home, github, server, daily_tokens=300_000)
        poll()
        assert sorted(build.checkpoint().options.budget_tokens for build in all_builds()) == [1, 300_000]
        with forked_daemon(forks):
            eventually(lambda: list(queue_states().values()) == ["done", "done"])
    first, second = sorted((build.checkpoint() for build in all_builds()), key=lambda each: each.forge.issue)
    assert second.options.budget_tokens == 300_000 - first.usage.total_tokens
    assert len(github.pulls()) == 2 and hive("status").status == 0


def test_another_label_can_be_watched(quick, github, hermes_home):
    github.label(github.open_issue("Add sub", ""))
    with ModelServer([]) as server:
        for label, builds in (("robot", 0), ("hive", 1)):
            watch(hermes_home, github, server, label=label)
            poll()
            assert len(all_builds()) == builds
