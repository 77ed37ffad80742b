"""OpenAI's models, and those served in its formats."""

from typing import Any

from hive.models.presets import Preset, Tiered


class OpenAI(Tiered):
    provider = "openai"
    wire = "responses"
    tiers = ("gpt-6-luna", "gpt-6.1-terra", "gpt-6.2-sol")


class DeepSeek(Tiered):
    provider = "deepseek"
    tiers = ("deepseek-flash", "deepseek-flash", "deepseek-v4-pro")


class OpenRouter(Tiered):
    provider = "openrouter"
    tiers = ("deepseek/deepseek-v4.1-flash", "deepseek/deepseek-v4.1-flash", "deepseek/deepseek-v4-pro-0813")


class Compatible(Preset):
    """Any server that speaks Chat Completions. It is sent no key but the one given here."""

    def __init__(self, model: str, base_url: str, api_key: str | None = None, **kwargs: Any) -> None:
        super().__init__(model, api_key, base_url, **kwargs)
