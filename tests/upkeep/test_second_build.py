"""What one real build teaches the next, seen in the prompts that the model receives."""

import pytest

from tests.support.server import ModelServer
from tests.support.team import ADD, WRONG_ADD, Team, asked, brief, build, configure, files, flags, hive


def prompts(idea, name, summary):
    with ModelServer(Team(architect=brief(name=name, summary=summary))) as server:
        assert build(server, idea).status == 0
    return {seen.role: seen.text for seen in server.requests}


@pytest.mark.heavy
def test_a_build_is_shown_the_related_build_and_not_the_unrelated_one(quick, hermes_home):
    configure(hermes_home, memory={"backend": "tfidf"})
    abacus = {"name": "abacus", "summary": "A calculator that keeps a running tally"}
    team = Team(
        architect=[brief(**abacus, questions=["Which numbers?"]), brief(**abacus)],
        coder=[files({"calc.py": WRONG_ADD}), files({"calc.py": ADD})],
    )
    with ModelServer(team) as server:
        assert hive("build", "A CLI calculator", *flags(server)).status == 3
        assert hive("resume", "--answer", "Whole numbers, never floats").status == 3
        assert hive("resume", "--answer", "yes").status == 0
    assert len(asked(server, "coder")) == 2
    assert hive("skills", "approve", "abacus").status == 0
    taught = ("running tally", "never floats", "-    return a - b", "Recipe abacus")

    unrelated = "".join(prompts("A CLI diary", "journal", "A diary of handwritten pages").values())
    assert [lesson for lesson in taught if lesson in unrelated] == []
    assert hive("skills", "approve", "journal").status == 0

    related = prompts("A CLI scientific calculator", "scientist", "Does science")
    assert [lesson for lesson in taught if lesson not in related["coder"]] == []
    assert "handwritten" not in "".join(related.values())
