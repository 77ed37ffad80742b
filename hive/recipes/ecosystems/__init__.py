"""The ecosystems that HIVE knows. Each has a module of its name, with an `ECOSYSTEM` in it."""

from importlib import import_module

from hive.recipes.ecosystems.base import Ecosystem

LANGUAGES = ("python", "node", "go", "rust", "maven")
OTHER = "other"  # anything with a test command


def ecosystem(name: str) -> Ecosystem:
    found: Ecosystem = import_module(f"{__name__}.{name if name in LANGUAGES else OTHER}").ECOSYSTEM
    return found
