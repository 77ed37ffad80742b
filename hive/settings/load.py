"""Reads hive.json so that nothing in it can stop HIVE, and saves changes to it."""

import json
import math
import sys
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import structs

from hive import progress
from hive.errors import HiveError
from hive.i18n import tr, translated
from hive.settings import commented_json
from hive.settings.paths import settings_file
from hive.settings.schema import ModelChoice, Section, Settings
from hive.storage.files import write_atomic
from hive.text import one_line, printable

Warn = Callable[[str], None]
S = TypeVar("S", bound=Section)

MAX_BYTES = 1_000_000


def load_settings(warn: Warn | None = None) -> Settings:
    """The user's settings. Whatever is wrong falls back to its default alone, and `warn` hears of it."""
    report = warn or warn_once
    path = settings_file()
    try:
        document = _read(path)
    except (OSError, ValueError) as error:
        report(tr("{path} is unreadable, so every setting has its default: {why}", path=path, why=error))
        return Settings()
    return _section(Settings(), document, "", report)


def save_settings(changes: Mapping[str, object], warn: Warn | None = None) -> None:
    """Set the given settings, such as `{"coder.engine": "llm"}`, and keep the rest of the file."""
    from filelock import FileLock

    path = settings_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".hive.json.lock")):
            path = path.resolve()  # a link into a dotfiles repository stays a link
            mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
            document: dict[str, Any] = {}
            try:
                document = _read(path)
                if path.exists():
                    json.loads(path.read_bytes())  # fails on comments, which writing would lose
            except ValueError:
                kept = path.with_name(f"{path.name}.old-{time.time_ns():x}")
                write_atomic(kept, path.read_bytes(), mode=mode)
                (warn or warn_once)(tr("hive.json was not plain JSON, so it is kept as {path}", path=kept))
            for name, value in changes.items():
                _assign(document, name.split("."), value)
            text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
            write_atomic(path, text.encode(errors="backslashreplace"), point="settings", mode=mode)
    except OSError as error:
        raise HiveError(tr("Could not save {path}: {why}", path=path, why=error.strerror)) from error


@cache
def warn_once(message: str) -> None:
    if progress.listener.get():
        progress.publish(progress.Progress("warning", translated(message)))
    else:
        print(f"hive: {printable(translated(message))}", file=sys.stderr)


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return {}
    if len(data) > MAX_BYTES:
        raise ValueError(tr("it is larger than 1 MB"))
    try:
        document = commented_json.parse(data)
    except RecursionError:
        raise ValueError(tr("it is nested too deeply")) from None
    if not isinstance(document, dict):
        raise ValueError(tr("it must hold one JSON object"))
    return document


def _canonical(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _assign(document: dict[str, Any], keys: list[str], value: object) -> None:
    key = next((written for written in reversed(document) if _canonical(written) == keys[0]), keys[0])
    if len(keys) == 1:
        document[key] = value
        return
    if not isinstance(document.get(key), dict):
        document[key] = {}
    _assign(document[key], keys[1:], value)


def _section(default: S, written: dict[str, Any], prefix: str, warn: Warn) -> S:
    types = {field.name: field.type for field in structs.fields(default)}
    values = {}
    for key, value in written.items():
        name = _canonical(key)
        if name in types:
            values[name] = _value(types[name], getattr(default, name), value, prefix + name, warn)
        elif not name.startswith(("_", "$", "//", "#")):  # notes, and $schema
            warn(_unknown(prefix, one_line(key, 60), list(types)))
    return structs.replace(default, **values)


def _value(kind: Any, default: Any, value: Any, name: str, warn: Warn) -> Any:
    if isinstance(default, ModelChoice) and isinstance(value, str):
        value = {"model": value}
    if isinstance(value, dict) and isinstance(default, Section):
        return _section(default, value, f"{name}.", warn)
    if isinstance(value, dict) and get_origin(kind) is dict:
        return _records(get_args(kind)[1], default, value, name, warn)
    try:
        return _convert(kind, value)
    except ValueError as error:
        shown = "{…}" if isinstance(default, Section | dict) else json.dumps(default)
        warn(
            tr(
                "hive.json: {name} is wrong ({why}), so it has its default: {default}",
                name=name,
                why=one_line(str(error), 160),
                default=shown,
            )
        )
        return default


def _records(kind: Any, default: dict[str, Any], written: dict[str, Any], name: str, warn: Warn) -> Any:
    """Named entries. Those that another layer validates pass through as they are written."""
    records = dict(default)
    for key, value in written.items():
        where = f"{name}.{one_line(key, 60)}"
        if kind is ModelChoice:
            key = key.strip().lower()
            records[key] = _value(kind, default.get(key, ModelChoice()), value, where, warn)
        elif isinstance(value, dict):
            records[key] = value
        else:
            warn(tr("hive.json: {name} is not an object, so it is left out", name=where))
    return records


def _convert(kind: Any, value: Any) -> Any:
    if isinstance(value, str):
        value = value.strip()
        literals = [part for part in (kind, *get_args(kind)) if get_origin(part) is Literal]
        if literals:
            if value.lower() not in get_args(literals[0]):
                raise ValueError(tr("choose from {choices}", choices=", ".join(get_args(literals[0]))))
            return value.lower()
        if not value:
            value = None
    converted = msgspec.convert(value, kind, strict=False)
    if isinstance(converted, float) and not math.isfinite(converted):
        raise ValueError(tr("expected a finite number"))
    return converted


def _unknown(prefix: str, key: str, siblings: list[str]) -> str:
    from difflib import get_close_matches

    # A setting in the wrong section is as likely as a misspelt one.
    defaults = Settings()
    places = {
        name: f"{section}.{name}"
        for section in defaults.__struct_fields__
        for name in getattr(getattr(defaults, section), "__struct_fields__", ())
    } | {name: prefix + name for name in siblings}
    if close := get_close_matches(_canonical(key), places, n=1):
        return tr(
            "hive.json: {name} is not a setting. Did you mean {guess}?",
            name=prefix + key,
            guess=places[close[0]],
        )
    return tr("hive.json: {name} is not a setting, so it is ignored", name=prefix + key)
