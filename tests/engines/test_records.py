import pytest

from hive.engines.external import obstacle
from hive.engines.records import load_engines
from hive.settings.endpoint import Endpoint
from hive.settings.schema import Settings

SHIPPED = {"reasonix", "claude", "codex", "gemini", "opencode", "openclaw", "hermes"}


def load(records):
    warnings = []
    return load_engines(Settings(engines=records), warnings.append), warnings


def test_the_shipped_engines_are_found_only_on_path():
    engines, warnings = load({})
    assert (engines.keys(), warnings) == (SHIPPED, [])
    assert not any(engine.installed() for engine in engines.values())
    assert load({"mine": {"command": ["sh"]}})[0]["mine"].installed()


def test_an_override_keeps_what_it_does_not_mention():
    claude = load({"claude": {"provider": {"model": "other"}, "environment": {"A": "b"}}})[0]["claude"]
    assert (claude.provider.model, claude.provider.key_env) == ("other", "ANTHROPIC_API_KEY")
    assert claude.environment.keys() > {"A", "ANTHROPIC_BASE_URL"}


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({}, "command"),
        ({"command": []}, "command"),
        ({"command": "mine --run"}, "command"),
        ({"command": ["a"], "enviroment": {}}, "enviroment"),
        ({"command": ["a"], "wires": ["smoke"]}, "wires[0]"),
        ({"command": ["a"], "files": {"../x": ""}}, "files"),
        ({"command": ["a"], "result": {"file": "/etc/x"}}, "result.file"),
        ({"command": ["a"], "wires": ["chat"], "provider": {"key_env": "K"}}, "base_url"),
    ],
)
def test_a_bad_record_is_skipped_and_its_field_is_named(record, field):
    engines, [warning] = load({"bad": record, "good": {"command": ["a"]}})
    assert engines.keys() == SHIPPED | {"good"}
    assert "engines.bad" in warning and f"`{field}`" in warning


def test_a_bad_override_or_a_reserved_name_changes_nothing():
    engines, warnings = load({"codex": {"wires": 1}, "llm": {"command": ["a"]}})
    assert (engines, len(warnings)) == (load({})[0], 2)


def test_no_engine_can_use_the_embedded_model():
    reasonix = load({"reasonix": {"command": ["sh"]}})[0]["reasonix"]
    assert "--engine llm" in obstacle(reasonix, Endpoint("embedded", "small"))
    assert obstacle(reasonix, Endpoint("deepseek", "deepseek-flash")) == ""
