import pytest
from hypothesis import given
from hypothesis import strategies as st

from hive.settings.schema import ModelChoice, Settings
from hive.settings.secrets import known_secrets, mask, redact, redactor
from tests.support.upkeep import write


def test_keys_are_found_wherever_they_stand(hermes_home, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret-01")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "/secret/02")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:secret-03@db/x")
    monkeypatch.setenv("ODD", "secret-04")
    write(hermes_home / ".env", "DEEPSEEK_API_KEY=secret-05\nMINE=secret-06\nOPENAI_API_KEY_2=secret-07")
    write(hermes_home / "config.yaml", "a: &a {api_key: '${MINE}', again: *a}\nb: [{api_key: secret-08}]")
    settings = Settings(
        model=ModelChoice(api_key_env="ODD"),
        mcp_servers={"x": {"headers": {"Authorization": "Bearer secret-09"}}},
    )
    assert known_secrets(settings) >= {"/secret/02", "secret-01", *(f"secret-0{n}" for n in range(3, 10))}


def test_harmless_values_are_left(hermes_home):
    harmless = {
        "A_KEY": "short",
        "SSH_KEY": str(hermes_home / ".env"),
        "MAX_TOKEN": "100000000",
        "DB_PASSWORD": "password",
        "TOKENIZER": "bert-base-uncased",
        "API_KEY_ENV": "SOME_VARIABLE",
        "DEEPSEEK_BASE_URL": "https://api.deepseek.com",
    }
    write(hermes_home / ".env", "".join(f"{name}={value}\n" for name, value in harmless.items()))
    assert known_secrets(Settings()).isdisjoint(harmless.values())


def test_a_broken_config_hides_no_other_key(hermes_home):
    write(hermes_home / "config.yaml", "model: [")
    write(hermes_home / ".env", "# 密钥\nX_API_KEY=secret-01".encode("gbk"))
    assert "secret-01" in known_secrets(Settings())


@given(st.lists(st.text("AB.*", min_size=8), min_size=1), st.text())
def test_no_secret_survives(secrets, text):
    cleaned = redact(text + text.join(secrets), secrets)
    assert not any(secret in cleaned for secret in secrets)


def test_the_longer_of_two_keys_goes_whole():
    assert redact("a sk-12345678-tail b", {"sk-12345678", "sk-12345678-tail"}) == "a [redacted] b"


def test_a_mask_shows_little_of_a_long_key_and_none_of_a_short_one():
    assert (mask("sk-0123456789abcdefghij"), mask("sk-012345")) == ("sk-…ghij", "****")


@pytest.mark.parametrize(
    ("value", "is_key"),
    [
        ("created_at", False),
        ("Shop-Admin2024", False),
        ("sk-test-secret", True),
        ("x7Kq9vTz2LmP", True),
        ("abc123456789", True),
    ],
)
def test_a_build_hides_keys_but_not_words(value, is_key, monkeypatch):
    monkeypatch.setenv("SOME_SECRET", value)
    assert (redactor(Settings())(value) != value) is is_key
