"""What Hermes's own files say: its keys in .env, and its model and endpoints in config.yaml."""

import io
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.schema import Wire

VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_WIRES: dict[str, Wire] = {
    "chat_completions": "chat",
    "openai_chat": "chat",
    "anthropic_messages": "messages",
    "codex_responses": "responses",
}
# Hermes's other providers that take a plain key: the URL, and the variables that Hermes reads.
_SERVICES = {
    "alibaba": ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "deepinfra": ("https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "kimi-coding": ("https://api.moonshot.ai/v1", "KIMI_API_KEY", "KIMI_CODING_API_KEY"),
    "kimi-coding-cn": ("https://api.moonshot.cn/v1", "KIMI_CN_API_KEY"),
    "minimax": ("https://api.minimax.io/anthropic", "MINIMAX_API_KEY"),
    "minimax-cn": ("https://api.minimaxi.com/anthropic", "MINIMAX_CN_API_KEY"),
    "novita": ("https://api.novita.ai/openai/v1", "NOVITA_API_KEY"),
    "nvidia": ("https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
    "ollama-cloud": ("https://ollama.com/v1", "OLLAMA_API_KEY"),
    "zai": ("https://api.z.ai/api/paas/v4", "GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY"),
}


@dataclass(frozen=True)
class HermesEntry:
    """The `model` section of config.yaml, or one of its named endpoints."""

    provider: str = ""
    model: str = ""
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    key_env: str = ""
    api_mode: str = ""
    context_tokens: int | None = None

    @property
    def wire(self) -> Wire | None:
        """None for an API that HIVE does not speak."""
        if self.api_mode:
            return _WIRES.get(self.api_mode)
        return "messages" if self.base_url.rstrip("/").endswith("/anthropic") else "chat"


class Hermes:
    """One Hermes home. Each file is read when it is first needed, and only if it exists."""

    def __init__(self, home: Path) -> None:
        self.env_file = home / ".env"
        self.config_file = home / "config.yaml"

    @cached_property
    def env(self) -> dict[str, str]:
        text = _read(self.env_file).decode("utf-8-sig", errors="replace")
        if not text:
            return {}
        if "\0" in text:
            raise UsageError(tr("{path} is not UTF-8 text. Save it as UTF-8.", path=self.env_file))
        from dotenv import dotenv_values

        values = dotenv_values(stream=io.StringIO(text))
        return {name: value.strip() for name, value in values.items() if value and value.strip()}

    @cached_property
    def config(self) -> dict[Any, Any]:
        data = _read(self.config_file)
        if not data:
            return {}
        import yaml

        try:
            document = yaml.load(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except (yaml.YAMLError, ValueError) as error:
            # The parser's own message quotes the line, which may hold a key.
            mark = getattr(error, "problem_mark", None)
            raise UsageError(
                tr(
                    "{path} is not valid YAML in UTF-8. Mend it, or pass --base-url and --model.",
                    path=f"{self.config_file}:{mark.line + 1}" if mark else self.config_file,
                )
            ) from None
        return document if isinstance(document, dict) else {}

    def variable(self, name: str) -> str:
        """As in Hermes, .env wins over the environment, so both programs use the same key."""
        return self.env.get(name) or os.environ.get(name, "").strip()

    def expanded(self, text: str) -> str:
        """With `${NAME}` and `${env:NAME}` filled in. One that is not set stays as it is written."""
        return VARIABLE.sub(lambda found: self.variable(found[1]) or found[0], text)

    def origin(self, name: str) -> str:
        """Where a variable is set, or should be."""
        from_environment = name not in self.env and os.environ.get(name, "").strip()
        return name if from_environment else f"{name} ({self.env_file})"

    def model(self) -> HermesEntry:
        section = self.config.get("model")
        section = section if isinstance(section, dict) else {"default": section}
        provider = self._text(section, "provider") or self._text(self.config, "provider")
        return self._entry(section, provider, self._text(section, "default", "model", "name"))

    def endpoints(self) -> dict[str, HermesEntry]:
        """The user's named endpoints, from the list `custom_providers` and the mapping `providers`."""
        listed, mapped = self.config.get("custom_providers"), self.config.get("providers")
        sections = [("", section) for section in listed] if isinstance(listed, list) else []
        sections += mapped.items() if isinstance(mapped, dict) else []
        found = {}
        for key, section in sections:
            if not isinstance(section, dict):
                continue
            entry = self._entry(section, "custom", self._text(section, "default_model", "model"))
            for name in (self._text(section, "name"), str(key)):
                if name and entry.base_url:
                    found[provider_name(name)] = entry
        return found

    def service(self, name: str) -> HermesEntry | None:
        if name not in _SERVICES:
            return None
        url, *variables = _SERVICES[name]
        moved = self.variable(variables[0].partition("_API_KEY")[0].removesuffix("_TOKEN") + "_BASE_URL")
        key_env, mode = next(filter(self.variable, variables), variables[0]), ""
        if self.variable(key_env).startswith("sk-kimi-") and not moved:
            url, mode = "https://api.kimi.com/coding", "anthropic_messages"  # a subscription's key
        return HermesEntry(name, base_url=moved or url, key_env=key_env, api_mode=mode)

    def _entry(self, section: dict[Any, Any], provider: str, model: str) -> HermesEntry:
        key, key_env = self._text(section, "api_key"), self._text(section, "key_env", "api_key_env")
        if unset := VARIABLE.fullmatch(key):
            key, key_env = "", key_env or unset[1]
        context = self._text(section, "context_length")
        return HermesEntry(
            provider=provider_name(provider),
            model=model,
            base_url=self._text(section, "base_url", "api_base", "api", "url"),
            api_key=key,
            key_env=key_env,
            api_mode=self._text(section, "api_mode", "transport").lower(),
            context_tokens=int(context) or None if context.isdecimal() else None,
        )

    def _text(self, section: dict[Any, Any], *aliases: str) -> str:
        for alias in aliases:
            value = section.get(alias)
            if isinstance(value, str | int | float) and str(value).strip():
                return self.expanded(str(value).strip())
        return ""


def provider_name(written: str) -> str:
    return "-".join(written.lower().split())


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise UsageError(tr("Could not read {path}: {why}", path=path, why=error.strerror)) from error
