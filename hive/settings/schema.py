"""Every setting in hive.json, with its default and its valid range."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
_HOST = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}|\[[0-9A-Fa-f]*:[0-9A-Fa-f:]+\]"
_PORT = r"[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]"
# The warning about a wrong entry quotes the start of the pattern, so the pattern starts by explaining itself.
_EXPLAINED = '(?# each entry is one host and a port from 1 to 65535, such as "localhost:5432", with no scheme or wildcard )'
HostAndPort = Annotated[str, Meta(pattern=rf"{_EXPLAINED}^({_HOST}):({_PORT})\Z")]
Wire = Literal["chat", "responses", "messages"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Section(Struct, frozen=True, kw_only=True):
    pass


class Orchestrator(Section, frozen=True):
    parallel_workers: Annotated[int, Meta(ge=1, le=64)] = 3
    max_children: Annotated[int, Meta(ge=1, le=1000)] = 250
    max_retries: Count = 3
    max_replans: Count = 2
    small_model_retries: Count = 9
    small_model_samples: Positive = 6
    max_reasks: Count = 2
    max_dialogue_turns: Positive = 8
    max_tool_turns: Positive = 25
    max_test_sendbacks: Count = 2
    max_disputes: Count = 2
    max_recipes: Count = 3
    prompt_tokens: Annotated[int, Meta(ge=500)] = 24_000


class Budget(Section, frozen=True):
    tokens: Positive = 2_000_000
    usd: Annotated[float, Meta(gt=0)] | None = None


class ModelChoice(Section, frozen=True):
    """What one source (a flag, a profile, hive.json) says about the model. None means unsaid."""

    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    wire: Wire | None = None
    context_tokens: Positive | None = None
    tool_calls: bool | None = None
    images: bool | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    max_tokens: Positive | None = None
    reasoning_effort: Effort | None = None
    stronger: str | None = None  # the model that takes over after a failed attempt
    headers: dict[str, str] | None = None
    proxy: str | None = None
    region: str | None = None
    project: str | None = None


PROVIDERS = {
    "deepseek": ModelChoice(
        model="deepseek-v4-pro",
        base_url="https://api.deepseek.com",
        api_key_env="DEEPSEEK_API_KEY",
        wire="chat",
    ),
    "openai": ModelChoice(
        model="gpt-6.1-terra",
        base_url="https://api.openai.com/v1",
        api_key_env="OPENAI_API_KEY",
        wire="responses",
    ),
    "anthropic": ModelChoice(
        model="claude-sonnet-5-6",
        base_url="https://api.anthropic.com",
        api_key_env="ANTHROPIC_API_KEY",
        wire="messages",
    ),
    "openrouter": ModelChoice(
        model="deepseek/deepseek-v4-pro-0813",
        base_url="https://openrouter.ai/api/v1",
        api_key_env="OPENROUTER_API_KEY",
        wire="chat",
    ),
    "gemini": ModelChoice(
        model="gemini-3.8-flash",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        api_key_env="GEMINI_API_KEY",
    ),
    "xai": ModelChoice(
        model="grok-4.7", base_url="https://api.x.ai/v1", api_key_env="XAI_API_KEY", wire="responses"
    ),
    "mistral": ModelChoice(
        model="mistral-medium-latest", base_url="https://api.mistral.ai/v1", api_key_env="MISTRAL_API_KEY"
    ),
    "together": ModelChoice(
        model="zai-org/GLM-5.3", base_url="https://api.together.xyz/v1", api_key_env="TOGETHER_API_KEY"
    ),
    "groq": ModelChoice(
        model="openai/gpt-oss-120b", base_url="https://api.groq.com/openai/v1", api_key_env="GROQ_API_KEY"
    ),
    "azure": ModelChoice(api_key_env="AZURE_OPENAI_API_KEY"),
    "bedrock": ModelChoice(
        model="global.anthropic.claude-sonnet-5-6", api_key_env="AWS_BEARER_TOKEN_BEDROCK"
    ),
    "vertex": ModelChoice(model="gemini-3.8-flash", api_key_env="VERTEX_ACCESS_TOKEN"),
    "ollama": ModelChoice(base_url="http://localhost:11434/v1"),
    "lmstudio": ModelChoice(base_url="http://127.0.0.1:1234/v1", api_key_env="LM_API_KEY"),
}


class Requests(Section, frozen=True):
    deadline_seconds: Seconds = 900
    local_deadline_seconds: Seconds = 3600
    silence_seconds: Seconds = 60  # in the middle of a reply's text
    max_tries: Positive = 6


class Embedded(Section, frozen=True):
    model: str = "HuggingFaceTB/SmolLM3-3B"


class Coder(Section, frozen=True):
    engine: str = "auto"
    deadline_seconds: Seconds = 1200


class Sandbox(Section, frozen=True):
    backend: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = "auto"
    test_seconds: Seconds = 120  # without output
    max_seconds: Seconds = 7200
    install_seconds: Seconds = 600
    memory_mb: Positive = 4096
    output_bytes: Positive = 1_000_000
    readable: tuple[str, ...] = ()
    hosts: tuple[HostAndPort, ...] = ()
    allow_tcp: bool = False


class Proving(Section, frozen=True):
    repeats: Count = 6
    sabotages: Positive = 30
    reported_sabotages: Count = 3  # tried even once every requirement has noticed one
    second_looks: Count = 1
    seconds: Seconds = 60  # for the repeats


class Thorough(Section, frozen=True):
    seconds: Seconds = 120


class Tools(Section, frozen=True):
    file_max_read_bytes: Positive = 10_000_000
    file_max_write_bytes: Positive = 10_000_000
    shell_allow_dev_commands: bool = True
    shell_pass_env: bool = False
    web_allow_private: bool = False


class Memory(Section, frozen=True):
    enabled: bool = True
    backend: Literal["auto", "chroma", "tfidf"] = "auto"
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    top_k: Count = 3


class Language(Section, frozen=True):
    default: Literal["en", "zh"] = "en"


class Skills(Section, frozen=True):
    auto_approve: bool = False
    merge_threshold: Share = 0.85


class Entropy(Section, frozen=True):
    workspace_ttl_days: Count = 14
    environment_ttl_days: Count = 30
    skill_dormant_days: Count = 90


class Daemon(Section, frozen=True):
    max_concurrency: Positive = 4
    agent_concurrency: Positive = 3
    agent_caps: dict[str, Positive] | None = None  # in its place, for the agents named
    cycle_seconds: Seconds = 10
    daily_tokens: Positive = 500_000


class Remote(Section, frozen=True):
    server: str | None = None
    build_backends: tuple[str, ...] = ("hive",)  # the server's names for backends whose tasks are builds
    engines: tuple[str, ...] = ()
    repository: str | None = None
    daily_tokens: Positive = 10_000_000
    heartbeat_seconds: Seconds = 30


class Watch(Section, frozen=True):
    repositories: tuple[str, ...] = ()  # clones on this machine
    label: Annotated[str, Meta(pattern=r"^[^,\s][^,]*$")] = "hive"
    poll_seconds: Seconds = 60
    daily_tokens: Positive = 5_000_000


class Cluster(Section, frozen=True):
    scheduler: str | None = None  # with none, attempts run in this process
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    lease_seconds: Annotated[float, Meta(ge=2)] = 60
    wait_seconds: Seconds = 300
    max_losses: Count = 3


class Settings(Section, frozen=True):
    orchestrator: Orchestrator = field(default_factory=Orchestrator)
    budget: Budget = field(default_factory=Budget)
    model: ModelChoice = field(default_factory=ModelChoice)
    provider_defaults: dict[str, ModelChoice] = field(default_factory=PROVIDERS.copy)
    agent_overrides: dict[str, ModelChoice] = field(default_factory=dict)
    requests: Requests = field(default_factory=Requests)
    embedded: Embedded = field(default_factory=Embedded)
    coder: Coder = field(default_factory=Coder)
    sandbox: Sandbox = field(default_factory=Sandbox)
    proof: Proving = field(default_factory=Proving)
    thorough: Thorough = field(default_factory=Thorough)
    tools: Tools = field(default_factory=Tools)
    memory: Memory = field(default_factory=Memory)
    language: Language = field(default_factory=Language)
    skills: Skills = field(default_factory=Skills)
    entropy: Entropy = field(default_factory=Entropy)
    daemon: Daemon = field(default_factory=Daemon)
    remote: Remote = field(default_factory=Remote)
    watch: Watch = field(default_factory=Watch)
    cluster: Cluster = field(default_factory=Cluster)
    # Records that the layer which uses them validates.
    engines: dict[str, dict[str, Any]] = field(default_factory=dict)
    stacks: dict[str, dict[str, Any]] = field(default_factory=dict)
    mcp_servers: dict[str, dict[str, Any]] = field(default_factory=dict)
