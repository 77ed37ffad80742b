"""An external coding engine is a record: how to start it, point it at a model, and read its result."""

import re
import shutil
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from hive.i18n import tr
from hive.settings.schema import Settings
from hive.text import one_line
from hive.workspace.paths import clean_relative

EngineWire = Literal["chat", "responses", "messages", "gemini"]

_RESERVED = ("auto", "llm")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class _Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Provider(_Record, frozen=True, kw_only=True):
    """The engine's own provider, for when it cannot speak to HIVE's model."""

    key_env: Annotated[str, Meta(min_length=1)]
    base_url: str = ""
    base_url_env: str = ""
    model: str = ""


class Reading(_Record, frozen=True, kw_only=True):
    """Where things stand in the JSON that the engine prints: dotted paths, with `*` for any member."""

    text: str = ""  # without it, all of stdout is the text
    failed: str = ""
    input_tokens: str = ""
    output_tokens: str = ""
    file: str = ""  # further JSON, relative to the engine's home


class Engine(_Record, frozen=True, kw_only=True):
    name: str
    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    environment: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # relative to the engine's home
    wires: tuple[EngineWire, ...] = ()  # with none, the engine bypasses the gateway
    wire_names: dict[EngineWire, str] = field(default_factory=dict)  # the engine's own word for {wire}
    provider: Provider | None = None
    result: Reading = field(default_factory=Reading)
    readable: tuple[str, ...] = ()
    install: str = ""  # the command that installs it, for messages

    def __post_init__(self) -> None:
        for label, paths in (("files", self.files), ("result.file", filter(None, [self.result.file]))):
            try:
                for path in paths:
                    clean_relative(path)
            except ValueError:
                raise ValueError(f"Expected a path inside the engine's home - at `$.{label}`") from None
        if self.wires and self.provider and not (self.provider.base_url and self.provider.model):
            raise ValueError("Expected `base_url` and `model` - at `$.provider`")

    def program(self) -> Path | None:
        found = shutil.which(expand_home(self.command[0]))
        return Path(found).absolute() if found else None

    def installed(self) -> bool:
        return self.program() is not None


def load_engines(settings: Settings, warn: Callable[[str], None] = lambda message: None) -> dict[str, Engine]:
    """The shipped records, then the user's. Under a shipped name, the user gives only what differs."""
    shipped = tomllib.loads(Path(__file__).with_name("shipped.toml").read_text(encoding="utf-8"))
    engines = {name: msgspec.convert({**record, "name": name}, Engine) for name, record in shipped.items()}
    for name, record in settings.engines.items():
        try:
            if name in _RESERVED:
                raise msgspec.ValidationError(tr("HIVE uses this name itself"))
            engines[name] = msgspec.convert({**_merged(shipped.get(name, {}), record), "name": name}, Engine)
        except msgspec.ValidationError as error:
            problem = one_line(str(error).replace("`$.", "`"), 200)
            warn(tr("hive.json: engines.{name} is ignored: {problem}.", name=one_line(name), problem=problem))
    return engines


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**base, **changes}
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            merged[key] = base[key] | changes[key]
    return merged


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace each known `{name}`, in one pass. Other braces, such as JSON's, stay."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def expand_home(path: str) -> str:
    return str(Path.home()) + path[1:] if path.startswith("~/") else path
