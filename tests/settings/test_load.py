import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hive.cli import chosen_language
from hive.settings.load import load_settings, save_settings, warn_once
from hive.settings.paths import bundled_dir, hermes_home, settings_file
from hive.settings.schema import Settings
from tests.support.upkeep import write


def load(content):
    write(settings_file(), content)
    warnings = []
    return load_settings(warnings.append), warnings


def test_the_shipped_file_holds_every_setting_with_its_default():
    shipped = (bundled_dir() / "hive.json").read_bytes()
    expected = json.loads(msgspec.json.encode(Settings()))
    for provider in expected["provider_defaults"].values():
        for name in [name for name, value in provider.items() if value is None]:
            del provider[name]
    assert json.loads(shipped) == expected
    assert load(shipped) == (Settings(), [])


def test_no_file_means_the_defaults_in_silence():
    assert load_settings(pytest.fail) == Settings()


@pytest.mark.parametrize(
    "content", ['{"budget": {', "[]", b"\xff\xfe\xfd", "[" * 100_000, " " * 1_000_001], ids=len
)
def test_an_unreadable_file_is_named(content):
    loaded, [warning] = load(content)
    assert loaded == Settings()
    assert str(settings_file()) in warning


def test_each_field_falls_back_alone():
    loaded, warnings = load(
        {
            "orchestrator": {"parallel_workers": 0, "max_retries": 7},
            "sandbox": {"backend": "docker", "test_seconds": float("inf")},
            "memory": [],
            "provider_defaults": {"deepseek": {"model": "deepseek-flash", "wire": 3}},
            "engines": {"mine": {"command": ["x"]}, "odd": 1},
        }
    )
    assert (loaded.orchestrator.parallel_workers, loaded.orchestrator.max_retries) == (3, 7)
    assert (loaded.sandbox, loaded.memory) == (Settings().sandbox, Settings().memory)
    deepseek = loaded.provider_defaults["deepseek"]
    assert (deepseek.model, deepseek.wire, deepseek.api_key_env) == (
        "deepseek-flash",
        "chat",
        "DEEPSEEK_API_KEY",
    )
    assert list(loaded.engines) == ["mine"]
    assert [warning.split()[1] for warning in warnings] == [
        "orchestrator.parallel_workers",
        "sandbox.backend",
        "sandbox.test_seconds",
        "memory",
        "provider_defaults.deepseek.wire",
        "engines.odd",
    ]


@pytest.mark.parametrize(
    ("document", "guess"),
    [
        ({"orchestrator": {"max_retrys": 1}}, "orchestrator.max_retries"),
        ({"memroy": {}}, "memory"),
        ({"parallel_workers": 2}, "orchestrator.parallel_workers"),
    ],
)
def test_an_unknown_key_gets_a_guess(document, guess):
    assert load(document)[1][0].endswith(f"Did you mean {guess}?")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(encoding):
    text = '{\r\n"_note": "mine",\r\n"Language": {"Default": "ZH "},\r\n"budget": {"tokens": "5000"}}\r\n'
    loaded, warnings = load(text.encode(encoding))
    assert (loaded.language.default, loaded.budget.tokens, warnings) == ("zh", 5000, [])
    assert chosen_language() == "zh"


def test_comments_and_trailing_commas_are_read_and_survive_a_save():
    text = '// mine\n{"model": {"base_url": "http://a/*,}", /* x */}, "language": {"default": "zh"}, // y\n}'
    loaded, warnings = load(text)
    assert (loaded.model.base_url, chosen_language(), warnings) == ("http://a/*,}", "zh", [])
    save_settings({"coder.engine": "llm"}, warnings.append)
    assert load_settings(pytest.fail).model == loaded.model
    assert [kept.read_text() for kept in settings_file().parent.glob("*.old-*")] == [text]
    assert "line 3 column 1" in load("/* a\nb */ {\n?}")[1][0]


NAMES = st.sampled_from([*Settings.__struct_fields__, "default", "tokens", "wire", "deepseek", "readable"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("zh"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES | st.text(max_size=3), inner),
    max_leaves=8,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DOCUMENTS)
def test_any_json_gives_valid_settings(document):
    loaded, _ = load(json.dumps(document))
    assert msgspec.convert(msgspec.to_builtins(loaded), Settings) == loaded
    assert chosen_language() == loaded.language.default


def test_a_warning_is_printed_once(capsys):
    warn_once.cache_clear()
    write(settings_file(), {"budget": {"tokens": -1}})
    load_settings(), load_settings()
    assert capsys.readouterr().err.count("budget.tokens") == 1


def test_saving_keeps_the_rest_the_link_and_the_mode(tmp_path):
    real = write(tmp_path / "dotfiles.json", {"Coder": {"deadline_seconds": 5}, "future": ["值"]})
    real.chmod(0o600)
    settings_file().parent.mkdir(parents=True)
    settings_file().symlink_to(real)
    save_settings({"coder.engine": "llm"})
    assert json.loads(real.read_bytes()) == {
        "Coder": {"deadline_seconds": 5, "engine": "llm"},
        "future": ["值"],
    }
    assert settings_file().is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600


def test_saving_over_a_corrupt_file_keeps_it():
    write(settings_file(), '{"budget": {"usd": 5}')
    warnings = []
    save_settings({"language.default": "zh"}, warnings.append)
    [kept] = settings_file().parent.glob("hive.json.old-*")
    assert kept.read_text() == '{"budget": {"usd": 5}'
    assert str(kept) in warnings[0]
    assert load_settings(pytest.fail).language.default == "zh"


def test_simultaneous_saves_all_land():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: save_settings({f"agent_overrides.role{n}.max_tokens": n + 1}), range(8)))
    assert len(load_settings(pytest.fail).agent_overrides) == 8


def test_a_crash_while_saving_loses_nothing():
    before = write(settings_file(), {"budget": {"usd": 5}}).read_bytes()
    crashed = subprocess.run(
        [sys.executable, "-m", "hive", "lang", "zh"], env=os.environ | {"HIVE_FAULT": "settings.before"}
    )
    assert crashed.returncode == -9
    assert settings_file().read_bytes() == before


@pytest.mark.parametrize(
    ("active", "expected"),
    [("\ufeffWork\r\n", "profiles/work"), ("default", ""), ("gone", ""), ("../profiles/work", ""), ("", "")],
)
def test_the_home_follows_the_active_profile(tmp_path, active, expected):
    root = tmp_path / "hermes"
    (root / "profiles" / "work").mkdir(parents=True)
    write(root / "active_profile", active)
    assert hermes_home() == root / expected


def test_starting_imports_nothing_heavy():
    script = "import sys, hive.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "hive.settings.skill" in loaded
    assert not {"msgspec", "yaml", "dotenv", "filelock", "hashlib"} & set(loaded)
