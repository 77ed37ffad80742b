"""Anthropic's models."""

from hive.models.presets import Tiered


class Anthropic(Tiered):
    provider = "anthropic"
    wire = "messages"
    tiers = ("claude-haiku-4-5", "claude-sonnet-5-5", "claude-opus-5-5")
