"""What one real build teaches the next, seen in the prompts that the model receives."""


from hive.settings.paths import settings_file
from tests.support.server import ModelServer
from tests.support.upkeep import hive, write
from tests.upkeep import team


def build(idea, name, summary):
    with ModelServer(lambda seen: team.reply(seen, name, summary)) as server:
        result = hive("build", idea, "--yes", "--engine", "llm", "--base-url", server.url, "--model", "mock")
    assert result.exit_code == 0, result.output
    return {seen.role: seen.text for seen in server.requests}


def test_a_build_is_shown_the_related_build_and_not_the_unrelated_one():
    write(settings_file(), {"memory": {"backend": "tfidf"}})
    build("A CLI calculator", "abacus", "A calculator that keeps a running tally")
    unrelated = build("A CLI diary", "journal", "A diary that counts handwritten pages")
    assert "running tally" not in "".join(unrelated.values())
    hive("skills", "approve", "abacus")
    hive("skills", "approve", "journal")

    prompts = build("A CLI scientific calculator", "scientist", "Does science")
    assert (
        "An earlier, related project: abacus: A calculator that keeps a running tally" in prompts["planner"]
    )
    assert "Recipe abacus" in prompts["coder"]
    assert "handwritten" not in "".join(prompts.values())
