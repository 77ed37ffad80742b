"""Finds the roles on disk and validates them, naming the file and the field of each mistake."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
import yaml

T = TypeVar("T")

MAX_BYTES = 200_000
_ROLE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_Positive = Annotated[int, msgspec.Meta(ge=1)]

MODEL_FIELDS: dict[str, Any] = {
    "provider": str,
    "model": str,
    "base_url": str,
    "api_key_env": str,
    "wire": Literal["chat", "responses", "messages"],
    "context_tokens": _Positive,
    "tool_calls": bool,
    "images": bool,
    "temperature": Annotated[float, msgspec.Meta(ge=0, le=2)],
    "max_tokens": _Positive,
    "reasoning_effort": Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"],
    "stronger": str,
    "headers": dict[str, str],
    "proxy": str,
    "region": str,
    "project": str,
}
_CONFIG_FIELDS: dict[str, Any] = {
    "description": str,
    "assignable": bool,
    "tests": bool,
    "tools": str | tuple[str, ...],
    "first_tools": tuple[str, ...],
    "memory": bool,
    "model": str | dict[Any, Any],
    "provider": str,
}
# A role's place in the pipeline. A copy that only names a model must not make the Reviewer assignable.
_INHERITED = ("description", "assignable", "tests")


@dataclass(frozen=True)
class Profile:
    name: str
    description: str
    assignable: bool = True
    tests: bool = True
    tools: tuple[str, ...] = ()
    memory: bool = True
    model: dict[str, Any] = field(default_factory=dict)
    soul: str = ""
    skills: str = ""
    first_tools: tuple[str, ...] = ()


class Phrase(NamedTuple):
    """A message as the catalogue knows it, for the caller to translate."""

    template: str
    values: dict[str, object]


def english(template: str, /, **values: object) -> Phrase:
    return Phrase(template, values)


@dataclass(frozen=True)
class Problem:
    file: Path
    field: str | Phrase  # empty when the whole file is at fault
    message: str | Phrase

    def in_words(self, fill: Callable[..., str] = str.format) -> str:
        parts = (str(self.file), self.field, self.message)
        return ": ".join(
            each if isinstance(each, str) else fill(each.template, **each.values) for each in parts if each
        )


class _Broken(Exception):
    def __init__(self, field: str | Phrase, message: str | Phrase) -> None:
        self.field, self.message = field, message


def load_profiles(layers: Sequence[Path]) -> tuple[dict[str, Profile], list[Problem]]:
    """Every usable role, and every mistake. `layers` are strongest first; a broken file gives way."""
    problems: list[Problem] = []
    folders = [folder for layer in layers for folder in _children(layer / "profiles") if folder.is_dir()]
    profiles = {}
    for name, folder in sorted({folder.name.lower(): folder for folder in reversed(folders)}.items()):
        if not _ROLE_NAME.fullmatch(name):
            problems.append(Problem(folder, "", english("a role's name takes only a-z, 0-9, - and _")))
        elif profile := _Role(name, layers, problems).load():
            profiles[name] = profile
    return profiles, problems


@dataclass
class _Role:
    name: str
    layers: Sequence[Path]
    problems: list[Problem]

    def load(self) -> Profile | None:
        configs = self._copies("profiles", "config.yaml", self._config, required=True)
        souls = self._copies("agents", "soul.md", _soul, required=True)
        skills = self._copies("agents", "skills.md", _text)
        models = self._copies("agents", "model.yaml", lambda path: self._model(_mapping(path), path, ""))
        if not configs or not souls:
            return None
        values = {"description": souls[0].lstrip("# \n").partition("\n")[0]}
        values |= {key: config[key] for config in reversed(configs) for key in _INHERITED if key in config}
        model = (models[0] if models else {}) | configs[0]["model"]
        fields: dict[str, Any] = values | configs[0] | {"model": model}
        return Profile(self.name, soul=souls[0], skills=skills[0] if skills else "", **fields)

    def _copies(self, top: str, name: str, parse: Callable[[Path], T], required: bool = False) -> list[T]:
        """The sound copies of one file, strongest first."""
        paths = [
            path
            for layer in self.layers
            for folder in _children(layer / top)
            if folder.name.lower() == self.name
            for path in _children(folder)
            if path.name.lower().replace(".yml", ".yaml") == name
        ]
        if required and not paths:
            expected = self.layers[0] / top / self.name / name
            self.problems.append(Problem(expected, "", english("the file is missing")))
        copies = []
        for path in paths:
            try:
                copies.append(parse(path))
            except _Broken as broken:
                self.problems.append(Problem(path, broken.field, broken.message))
        return copies

    def _config(self, path: Path) -> dict[str, Any]:
        config = self._fields(_mapping(path), _CONFIG_FIELDS, path, "")
        model = config.pop("model", {})
        model = self._model({"model": model} if isinstance(model, str) else model, path, "model.")
        if provider := config.pop("provider", None):
            model.setdefault("provider", provider)
        if isinstance(config.get("tools"), str):
            config["tools"] = tuple(config["tools"].replace(",", " ").split())
        return config | {"model": model}

    def _model(self, written: dict[Any, Any], path: Path, prefix: str) -> dict[str, Any]:
        # Hermes's config.yaml calls the model `default` or `name`, and people copy from it.
        named = {"model" if key in ("default", "name") else key: value for key, value in written.items()}
        return self._fields(named, MODEL_FIELDS, path, prefix)

    def _fields(
        self, written: dict[Any, Any], kinds: dict[str, Any], path: Path, prefix: str
    ) -> dict[str, Any]:
        values = {}
        for key, value in written.items():
            name = str(key).strip().lower().replace("-", "_")
            if name not in kinds:
                close = get_close_matches(name, kinds, n=1)
                advice = english("not a field, so ignored; the fields are {names}", names=", ".join(kinds))
                if close:
                    advice = english("not a field, so ignored; did you mean {name}?", name=close[0])
                self.problems.append(Problem(path, f"{prefix}{key}", advice))
            elif value not in (None, ""):
                try:
                    value = value.lower() if name == "wire" and isinstance(value, str) else value
                    values[name] = msgspec.convert(value, kinds[name], strict=False)
                except ValueError as error:
                    raise _Broken(prefix + name, str(error)) from None
        return values


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_")))
    except OSError:
        return []


def _bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _Broken("", english("larger than {size} kB", size=MAX_BYTES // 1000))
        return path.read_bytes()
    except OSError as error:
        raise _Broken("", error.strerror or str(error)) from None


def _text(path: Path) -> str:
    try:
        return "\n".join(_bytes(path).decode("utf-8-sig").splitlines()).strip()
    except UnicodeDecodeError:
        raise _Broken("", english("not UTF-8 text; save it as UTF-8")) from None


def _soul(path: Path) -> str:
    if text := _text(path):
        return text
    raise _Broken("", english("empty; say who this agent is and how it works"))


def _mapping(path: Path) -> dict[Any, Any]:
    try:
        document = yaml.safe_load(_bytes(path))
    except yaml.MarkedYAMLError as error:
        line = english("line {line:d}", line=error.problem_mark.line + 1) if error.problem_mark else ""
        raise _Broken(line, english("not valid YAML: {error}", error=error.problem)) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise _Broken("", english("not valid YAML in UTF-8")) from None
    if not isinstance(document, dict | None):
        raise _Broken("", english("expected lines such as `key: value`"))
    return document or {}
