"""Whether a change to configuration may let through what was caught before. What is not known to be safe, may."""

import configparser
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hive.recipes.manifests import FORMATS
from hive.repo.paths import suffix_of

_CI = re.compile(
    r"\.github/(workflows|actions)/.+\.ya?ml|\.(gitlab-ci|travis|pre-commit-config)\.ya?ml|\.circleci/.+|azure-pipelines\.yml"
)
_CHECKING = re.compile(
    r"(?i)test|lint|check|verify|ruff|mypy|pyright|flake8|tox|nox|tsc|clippy|vet|fmt|format|cov"
)
_CI_EXCUSE = re.compile(
    r"continue-on-error|allow_failure|\|\| *(true|:|exit 0)|\bif:|--(ignore|deselect|exclude|skip|exit-zero)"
    r"|-Dskip|paths-ignore|\bexclude:| -k "
)
_SUPPRESSION = re.compile(
    r"(?i)# *(noqa|(ruff|flake8): *noqa|type: *ignore|(mypy|pyright): *ignore|pylint: *disable)"
    r"|eslint-disable|@ts-(ignore|nocheck|expect-error)|// *nolint|#!?\[allow\(|@SuppressWarnings"
)
_RELAXING_KEY = re.compile(r"(?i)ignore|exclude|skip|disable|omit|(?<!dis)allow|norecursedirs|suppress")
_TIGHTENING_KEY = re.compile(r"(?i)select|enable|strict|disallow|warn_|^no[A-Z_]|env_?list|check_|rules$")
_NEUTRAL_KEY = re.compile(r"(?i)version|^(markers|pythonpath|asyncio_mode|deps|description|name|basepython)$")
_HARMLESS_WORD = re.compile(
    r"-[qv]+|-r[a-zA-Z]+|--(strict(-\w+)?|tb=\w+|durations=\d+)|-W|(-W)?error(::[\w.]+)?"
)
_OFF = {"false", "off", "0", "no", "none", "warn", "allow"}
_HARMLESS_PYTEST_OPTIONS = ("pythonpath", "testpaths", "markers", "minversion", "asyncio_mode")
_TEST_SCRIPTS = ("test", "pretest", "posttest")


def is_ci(path: str) -> bool:
    return bool(_CI.fullmatch(path))


def loosens_ci(old: str, new: str) -> bool:
    """A step that checks something is gone, or something is excused. Versions do not count."""

    def lines(text: str) -> Counter[str]:
        plain = (re.sub(r"@\S+|\d[\d.]*|[\"']|\s#.*", "", line).strip(" -") for line in text.splitlines())
        return Counter(line for line in plain if not line.startswith(("#", "name:")))

    gone, added = lines(old) - lines(new), lines(new) - lines(old)
    is_dropped = any(_CHECKING.search(line) and not any(line in each for each in added) for line in gone)
    return is_dropped or (bool(old) and any(map(_CI_EXCUSE.search, added)))


def silences_findings(old: str, new: str) -> bool:
    return len(_SUPPRESSION.findall(new)) > len(_SUPPRESSION.findall(old))


def loosens_file(path: str, old: str, new: str) -> bool:
    """For a file that is configuration as a whole."""
    return old != new and loosens(_document(path, old), _document(path, new))


def loosens(old: Any, new: Any) -> bool:
    before, after = dict(_settings(old)), dict(_settings(new))
    for keys in before.keys() | after.keys():
        gone, added = (
            one.get(keys, set()) - other.get(keys, set()) for one, other in ((before, after), (after, before))
        )
        if keys and _NEUTRAL_KEY.search(keys[-1]):
            continue
        if any(map(_RELAXING_KEY.search, keys)):
            if added - _OFF or gone & _OFF:
                return True
        elif (
            gone - _OFF
            or added & _OFF
            or (
                not any(map(_TIGHTENING_KEY.search, keys[-2:]))
                and not all(map(_HARMLESS_WORD.fullmatch, added))
            )
        ):
            return True
    return False


def runner_settings(name: str, text: str) -> Any:
    """The part of a shared file that configures the test runner. Raises BadManifest."""
    if not text:
        return {}
    if name == "pyproject.toml":
        tool = FORMATS[name].split(text)[1].get("tool", {})
        table = tool.get("pytest", {}) if isinstance(tool, dict) else {}
        options = {**table, **table.get("ini_options", {})} if isinstance(table, dict) else {}
        if re.fullmatch(r"(\s*(-[qv]+|-r[a-zA-Z]+|--strict-\w+))*\s*", str(options.get("addopts", ""))):
            options.pop("addopts", None)
        return {key: options[key] for key in options.keys() - {"ini_options", *_HARMLESS_PYTEST_OPTIONS}}
    if name == "package.json":
        document = FORMATS[name].split(text)[1]
        scripts = document.get("scripts") if isinstance(document.get("scripts"), dict) else {}
        found = {key: scripts.get(key) for key in _TEST_SCRIPTS} | {
            key: document.get(key) for key in ("jest", "mocha")
        }
        return {key: value for key, value in found.items() if value}
    if name == "setup.cfg":
        sections = _document(name, text)
        return sections.get("tool:pytest", {}) if isinstance(sections, dict) else text
    if name == "Makefile":
        return dict(re.findall(r"^((?:test|check)[\w-]*)\s*:(.*(?:\n\t.*)*)", text, re.MULTILINE))
    return {}


def _document(path: str, text: str) -> Any:
    """Its settings, or else its text, any change to which counts."""
    with suppress(ValueError, configparser.Error):
        if not text or suffix_of(path) == "toml":
            return tomllib.loads(text)
        if suffix_of(path) == "json":
            return json.loads(text)
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return text.encode()


def _settings(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], set[str]]]:
    """Each setting's keys, with the words of its value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _settings(inner, (*keys, str(key)))
    elif isinstance(value, bytes):
        yield keys, {repr(value)}
    elif value is not None:
        words = re.findall(r"[^\s,\[\]()'\"]+", str(value))
        yield keys, {word.lower() if word.lower() in _OFF else word for word in words}
