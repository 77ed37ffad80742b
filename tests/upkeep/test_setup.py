import os

import pytest

from hive.settings.load import load_settings
from hive.settings.paths import settings_file
from hive.settings.schema import ModelChoice
from tests.support.upkeep import hive, write

KEY = "sk-0123456789abcdefghijklmn"
LOCAL = "http://127.0.0.1:9/v1"


def test_it_detects_asks_and_saves(tmp_path, monkeypatch):
    write(tmp_path / "bin/codex", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    result = hive("setup", input="anthropic\n\nclaude\nCodex\nzh\n")
    saved = load_settings(pytest.fail)
    assert (saved.model.provider, saved.coder.engine, saved.language.default) == ("anthropic", "codex", "zh")
    assert "sk-…klmn" in result.output and KEY not in result.output + settings_file().read_text()


def test_a_pasted_key_goes_to_the_env_file_unseen(hermes_home, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "")
    result = hive("setup", input=f"deepseek\n{KEY}\n\n\n\n")
    assert result.exit_code == 0 and KEY not in result.output
    assert (hermes_home / ".env").read_text() == f"DEEPSEEK_API_KEY={KEY}\n"
    assert (hermes_home / ".env").stat().st_mode & 0o077 == 0


def test_scripts_change_only_what_they_name(monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    write(settings_file(), {"budget": {"usd": 5}})
    hive("setup", "--no-interactive", "--base-url", LOCAL, "--model", "q", "--api-key-env", "MINE")
    hive("setup", "--no-interactive", "--engine", "llm")
    saved = load_settings(pytest.fail)
    assert saved.model == ModelChoice(base_url=LOCAL, model="q", api_key_env="MINE")
    assert (saved.budget.usd, saved.coder.engine) == (5, "llm")
    hive("setup", "--no-interactive", "--base-url", "http://other.test/v1", "--model", "r")
    assert load_settings().model.api_key_env is None
    hive("setup", "--no-interactive", "--provider", "auto")
    assert load_settings().model == ModelChoice()


def test_a_key_stands_in_for_a_hermes_provider_that_cannot_be_used(hermes_home):
    write(hermes_home / "config.yaml", "model: {provider: openai-codex, default: x}")
    write(hermes_home / ".env", f"OPENROUTER_API_KEY={KEY}")
    assert hive("setup", "--no-interactive").exit_code == 0
    assert load_settings().model == ModelChoice(provider="openrouter")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("--no-interactive --engine nope", "auto, llm, reasonix"),
        ("--no-interactive --engine reasonix", "npm install"),
        ("--no-interactive --provider openai", "OPENAI_API_KEY"),
        (f"--no-interactive --base-url {LOCAL}", "--model"),
        ("", "--no-interactive"),
    ],
)
def test_a_wrong_choice_saves_nothing(arguments, remedy):
    result = hive("setup", *arguments.split())
    assert result.exit_code == 2 and remedy in result.stderr
    assert not settings_file().exists()


def test_it_offers_a_cheap_model_first_and_takes_it_away_with_its_provider(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    assert "deepseek-flash write first" in hive("setup", input="deepseek\n\n\n\ny\n").output
    split = ModelChoice(model="deepseek/deepseek-flash", stronger="deepseek/deepseek-v4-pro")
    assert load_settings(pytest.fail).agent_overrides == {"tester": split, "coder": split}
    hive("setup", "--no-interactive", "--base-url", LOCAL, "--model", "q", "--stronger", "big")
    saved = load_settings(pytest.fail)
    assert (saved.agent_overrides["coder"], saved.model.stronger) == (ModelChoice(), "big")
    assert hive("setup", "--no-interactive", "--stronger", "groq/big").exit_code == 2
