import pytest

from hive.errors import UsageError
from hive.settings.resolve import resolve_endpoint
from hive.settings.schema import ModelChoice, Settings
from tests.support.upkeep import write

LOCAL = "http://127.0.0.1:9/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"
CUSTOM = f"model: {{default: qwen, provider: custom, base_url: '{LOCAL}', api_key: '${{MINE}}'}}"


@pytest.fixture
def resolve(hermes_home):
    def resolve(*choices, keys="", config=None, model=None):
        env = "".join(f"{name.upper()}_API_KEY=key-{name}\n" for name in keys.split())
        write(hermes_home / ".env", env + "MINE=key-mine\n")
        if config is not None:
            write(hermes_home / "config.yaml", config)
        settings = Settings(model=ModelChoice(**model or {}))
        return resolve_endpoint(settings, *(ModelChoice(**choice) for choice in choices))

    return resolve


def brief(endpoint):
    return endpoint.provider, endpoint.model, endpoint.api_key


def test_with_nothing_the_embedded_model_runs():
    assert brief(resolve_endpoint(Settings())) == ("embedded", Settings().embedded.model, None)


@pytest.mark.parametrize(
    ("name", "wire"),
    [("deepseek", "chat"), ("openai", "responses"), ("anthropic", "messages"), ("openrouter", "chat")],
)
def test_a_key_in_the_environment_is_enough(monkeypatch, name, wire):
    monkeypatch.setenv(f"{name.upper()}_API_KEY", "secret")
    endpoint = resolve_endpoint(Settings())
    assert (endpoint.provider, endpoint.wire, endpoint.api_key) == (name, wire, "secret")
    assert "secret" not in repr(endpoint)


def test_each_source_beats_the_next(resolve):
    everything = {"keys": "deepseek openai anthropic openrouter", "config": "model: {provider: openai-api}"}
    assert resolve(**everything).provider == "openai"
    everything["model"] = {"provider": "Anthropic"}
    assert resolve(**everything).provider == "anthropic"
    assert resolve({}, {"provider": "openrouter"}, **everything).provider == "openrouter"
    assert resolve({"provider": "deepseek"}, {"provider": "openrouter"}, **everything).provider == "deepseek"


def test_tuning_picks_no_model_but_reaches_the_endpoint(resolve):
    endpoint = resolve({"temperature": 1, "context_tokens": 4096}, {"tool_calls": False}, config=CUSTOM)
    assert (*brief(endpoint), endpoint.context_tokens, endpoint.tool_calls) == (
        "custom",
        "qwen",
        "key-mine",
        4096,
        False,
    )


@pytest.mark.parametrize(
    ("name", "keys", "config", "expected"),
    [
        ("deepseek-flash", "deepseek", "", "deepseek deepseek-flash"),
        ("brand-new", "deepseek", "", "deepseek brand-new"),
        ("claude-opus-5-6", "deepseek anthropic", "", "anthropic claude-opus-5-6"),
        ("openai/gpt-6-luna", "deepseek openai", "", "openai gpt-6-luna"),
        ("qwen/qwen3", "deepseek openrouter", "", "openrouter qwen/qwen3"),
        ("openrouter/openai/gpt-6-luna", "openai openrouter", "", "openrouter openai/gpt-6-luna"),
        ("openai/gpt-6-luna", "openai openrouter", "provider: openrouter", "openrouter openai/gpt-6-luna"),
        ("claude-opus-5-6", "anthropic", "provider: nous", "anthropic claude-opus-5-6"),
        ("deepseek-v4-pro", "deepseek", CUSTOM, "custom deepseek-v4-pro"),
        ("openai/gpt-oss-20b", "openai", CUSTOM, "custom openai/gpt-oss-20b"),
        ("deepseek/deepseek-v4-pro", "deepseek", CUSTOM, "deepseek deepseek-v4-pro"),
        ("Qwen/Qwen3-1.7B", "", "", "embedded Qwen/Qwen3-1.7B"),
        ("embedded", "deepseek", "", f"embedded {Settings().embedded.model}"),
    ],
)
def test_a_model_name_alone(resolve, name, keys, config, expected):
    endpoint = resolve({"model": name}, keys=keys, config=config)
    assert f"{endpoint.provider} {endpoint.model}" == expected


@pytest.mark.parametrize(
    "url",
    [
        LOCAL,
        "http://api.deepseek.com",
        "https://api.deepseek.com.example.test",
        "https://api.deepseek.com:8443",
    ],
)
def test_no_key_strays_to_another_url(resolve, url):
    endpoint = resolve(
        {"base_url": url, "model": "m"},
        keys="deepseek openai",
        config="model: {provider: custom, base_url: 'http://other.test/v1', api_key: key-inline}",
        model={
            "provider": "openai",
            "api_key_env": "OPENAI_API_KEY",
            "wire": "responses",
            "context_tokens": 9,
        },
    )
    assert (*brief(endpoint), endpoint.wire, endpoint.context_tokens) == ("custom", "m", None, "chat", None)


def test_a_url_gets_the_key_that_belongs_to_it(resolve):
    flags = {"base_url": f"{LOCAL}/chat/completions", "model": "m"}
    assert resolve(flags, keys="hive").api_key == "key-hive"
    assert resolve(flags | {"api_key_env": "MINE"}, keys="hive").api_key == "key-mine"
    assert (resolve(flags, config=CUSTOM).api_key, resolve(flags).base_url) == ("key-mine", LOCAL)
    assert (
        resolve({"base_url": "https://api.deepseek.com/v1/", "model": "m"}, keys="deepseek").api_key
        == "key-deepseek"
    )


@pytest.mark.parametrize(
    ("config", "keys", "expected"),
    [
        ("model: deepseek-flash", "deepseek", ("deepseek", "deepseek-flash", "key-deepseek")),
        ("model: {name: x, provider: deepseek}", "deepseek", ("deepseek", "x", "key-deepseek")),
        ("model: anthropic/claude-opus-5.6", "anthropic", ("anthropic", "claude-opus-5-6", "key-anthropic")),
        (
            "model: {default: a/b, provider: auto, base_url: 'https://openrouter.ai/api/v1'}",
            "openrouter",
            ("openrouter", "a/b", "key-openrouter"),
        ),
        (
            "model: {default: a/b, provider: auto, base_url: 'https://openrouter.ai/api/v1'}",
            "deepseek",
            ("deepseek", "deepseek-v4-pro", "key-deepseek"),
        ),
        (f"model: {{default: q, provider: ollama, api_base: '{LOCAL}'}}", "openai", ("custom", "q", None)),
        (
            f"model: {{default: q, provider: 'custom:My Box'}}\n"
            f"custom_providers: [{{name: My Box, base_url: '{LOCAL}', key_env: MINE}}]",
            "",
            ("custom", "q", "key-mine"),
        ),
        (
            f"provider: box\nproviders: {{box: {{api: '{LOCAL}', default_model: q, api_key: k}}}}",
            "",
            ("custom", "q", "k"),
        ),
        ("model: {default: glm-5, provider: zai}", "zai", ("custom", "glm-5", "key-zai")),
    ],
)
def test_hermes_config_in_its_many_shapes(resolve, config, keys, expected):
    assert brief(resolve(keys=keys, config=config)) == expected


def test_a_base_url_that_hermes_left_behind_is_not_followed(resolve):
    config = "model: {provider: deepseek, base_url: 'https://openrouter.ai/api/v1'}"
    assert resolve(keys="deepseek", config=config).base_url == "https://api.deepseek.com"


def test_hermes_wire_and_context(resolve):
    endpoint = resolve(
        config="model: {default: m, base_url: 'http://box.test/anthropic', context_length: 9000}"
    )
    assert (endpoint.wire, endpoint.context_tokens) == ("messages", 9000)
    assert (
        resolve(config=f"model: {{default: m, base_url: '{LOCAL}', context_length: 9000}}").context_tokens
        == 9000
    )


def test_the_active_profile_and_its_env_file_win(hermes_home, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "from-the-shell")
    write(hermes_home / "active_profile", "work\n")
    write(hermes_home / "config.yaml", CUSTOM)
    write(hermes_home / "profiles/work/config.yaml", "\ufeffmodel:\r\n  provider: DeepSeek\r\n")
    write(hermes_home / "profiles/work/.env", '\ufeffexport DEEPSEEK_API_KEY = "from-the-file" # mine\r\n')
    assert brief(resolve_endpoint(Settings())) == ("deepseek", "deepseek-v4-pro", "from-the-file")


@pytest.mark.parametrize(
    ("choice", "config", "remedy"),
    [
        ({"base_url": "localhost:11434", "model": "m"}, "", "http://localhost:11434/v1"),
        ({"base_url": "http://host:port", "model": "m"}, "", "not a model's URL"),
        ({"base_url": "http://me:hunter2@host", "model": "m"}, "", "HIVE_API_KEY"),
        ({"base_url": LOCAL}, "model: deepseek-flash", "--model NAME"),
        ({"base_url": LOCAL, "model": "m", "api_key_env": "sk-hunter2"}, "", "name of a variable"),
        ({"model": "claude-opus-5-6"}, "", "ANTHROPIC_API_KEY"),
        ({}, "model: {provider: openai-codex}", "hive setup"),
        ({}, f"model: {{default: m, base_url: '{LOCAL}', api_mode: bedrock_converse}}", "hive setup"),
        ({}, CUSTOM.replace("MINE", "UNSET"), "UNSET"),
        ({}, CUSTOM.replace("${MINE}", "hunter2 …"), "Paste it again"),
        ({}, "model:\n  api_key: hunter2: x", "config.yaml:2"),
    ],
)
def test_an_error_says_what_to_do_and_shows_no_key(resolve, choice, config, remedy):
    with pytest.raises(UsageError) as raised:
        resolve(choice, keys="deepseek", config=config)
    assert remedy in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_flags_get_round_a_broken_config(resolve):
    assert resolve({"base_url": LOCAL, "model": "m"}, config="model: [").model == "m"


@pytest.mark.parametrize(
    ("name", "keys", "config", "expected"),
    [
        ("ollama/qwen3", "deepseek openrouter", "", "http://localhost:11434/v1 qwen3"),
        ("ollama/qwen3", "openrouter", "provider: openrouter", "http://localhost:11434/v1 qwen3"),
        ("ollama/qwen3", "", f"model: {{provider: ollama, base_url: '{LOCAL}'}}", f"{LOCAL} qwen3"),
        (None, "openrouter", "model: ollama/qwen3", "http://localhost:11434/v1 qwen3"),
        ("lm_studio/qwen/qwen3", "openrouter", "", "http://127.0.0.1:1234/v1 qwen/qwen3"),
        ("groq/openai/gpt-oss-20b", "openai groq", "", "https://api.groq.com/openai/v1 openai/gpt-oss-20b"),
        (
            "openai/gpt-oss-20b",
            "openai groq",
            "provider: groq",
            "https://api.groq.com/openai/v1 openai/gpt-oss-20b",
        ),
        ("grok-4.7", "deepseek xai", "", "https://api.x.ai/v1 grok-4.7"),
        ("google/gemini-4-neon", "openrouter", "", "https://openrouter.ai/api/v1 google/gemini-4-neon"),
        ("box/q", "openrouter", f"providers: {{box: {{api: '{LOCAL}'}}}}", f"{LOCAL} q"),
        ("groq/q", "groq", f"providers: {{groq: {{api: '{LOCAL}'}}}}", f"{LOCAL} q"),
        ("k", "kimi", f"provider: kimi\nproviders: {{kimi: {{api: '{LOCAL}'}}}}", f"{LOCAL} k"),
        ("nvidia/n", "nvidia", "provider: nvidia", "https://integrate.api.nvidia.com/v1 nvidia/n"),
        (None, "gemini", "", f"{GEMINI} gemini-3.8-flash"),
        ("g", "google", f"model: {{provider: google, base_url: '{GEMINI[:-7]}'}}", f"{GEMINI} g"),
        ("glm-5", "glm", "provider: glm", "https://api.z.ai/api/paas/v4 glm-5"),
        ("k", "kimi", "provider: kimi", "https://api.moonshot.ai/v1 k"),
        ("q", "", f"model: {{provider: llamacpp, base_url: '{LOCAL}'}}", f"{LOCAL} q"),
    ],
)
def test_a_name_goes_where_it_says(resolve, name, keys, config, expected):
    endpoint = resolve({"model": name}, keys=keys, config=config)
    assert f"{endpoint.base_url} {endpoint.model}" == expected


@pytest.mark.parametrize(
    ("name", "keys", "remedy"),
    [
        ("groq/llama", "deepseek openrouter", "GROQ_API_KEY"),
        ("gemini-4-neon", "deepseek", "GEMINI_API_KEY"),
        ("claude-opus-5-6", "groq", "ANTHROPIC_API_KEY"),
        ("olama/qwen3", "deepseek", "ollama/qwen3"),
        ("qwen3:8b", "deepseek", "ollama/qwen3:8b"),
        ("llama3", "openai", "ollama/llama3"),
        ("vllm/qwen3", "openrouter", "base_url"),
        ("azure/mine", "azure_openai", "AZURE_OPENAI_ENDPOINT"),
        ("bedrock/us.anthropic.claude-opus-5-6", "anthropic", "AWS_REGION"),
        ("bedrock/amazon.nova-pro-v1:0", "", "--base-url"),
        ("vertex/gemini-4-neon", "gemini", "GOOGLE_CLOUD_PROJECT"),
    ],
)
def test_a_prompt_never_goes_to_another_provider_instead(resolve, name, keys, remedy):
    with pytest.raises(UsageError, match=remedy):
        resolve({"model": name}, keys=keys)


@pytest.mark.parametrize(
    ("given", "url", "wire"),
    [
        ("/", "/openai/v1", "responses"),
        ("/openai/responses?api-version=1", "/openai?api-version=1", "responses"),
        (
            "/openai/deployments/m/chat/completions?api-version=1",
            "/openai/deployments/m?api-version=1",
            "chat",
        ),
    ],
)
def test_each_address_that_azure_shows(resolve, given, url, wire):
    host = "https://mine.openai.azure.com"
    endpoint = resolve({"base_url": host + given, "model": "m"}, keys="hive")
    assert (endpoint.provider, endpoint.base_url, endpoint.wire) == ("azure", host + url, wire)


def test_a_region_and_a_project_make_the_address(resolve):
    bedrock = resolve(model={"provider": "bedrock", "region": "eu-west-1"})
    assert (bedrock.base_url, bedrock.wire) == ("https://bedrock-runtime.eu-west-1.amazonaws.com", "messages")
    vertex = resolve(model={"provider": "vertex", "project": "mine"})
    assert vertex.base_url.startswith("https://aiplatform.googleapis.com/v1/projects/mine/locations/global/")


def test_openais_regional_hosts_speak_responses(resolve, monkeypatch):
    url = "https://eu.api.openai.com/v1"
    assert resolve({"base_url": url, "model": "m"}, keys="openai").wire == "responses"
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert resolve(keys="openai").wire == "responses"


def test_variables_in_hermes_newer_spelling(resolve):
    assert resolve(config=CUSTOM.replace("${MINE}", "${env:MINE}")).api_key == "key-mine"


def test_headers_stay_with_their_server_and_tuning_goes_anywhere(resolve):
    model = {"provider": "openai", "headers": {"X-Team": "${MINE}"}, "max_tokens": 9}
    assert resolve(keys="openai", model=model).headers == (("X-Team", "key-mine"),)
    elsewhere = resolve({"base_url": LOCAL, "model": "m"}, model=model)
    assert (elsewhere.headers, elsewhere.max_tokens) == ((), 9)
    for wrong in ({"headers": {"X": "${UNSET}"}}, {"headers": {"X": "a\nb"}}, {"proxy": "localhost:1080"}):
        with pytest.raises(UsageError):
            resolve(keys="openai", model=wrong)
