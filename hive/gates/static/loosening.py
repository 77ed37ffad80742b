"""Whether a change to configuration may let through what was caught before. What is not known to be safe, may."""

import configparser
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hive.recipes.manifests import FORMATS
from hive.repo.paths import suffix_of
from hive.repo.units import units_of
from hive.settings import commented_json

_CI = re.compile(
    r"\.github/(workflows|actions)/.+\.ya?ml|\.(gitlab-ci|travis|pre-commit-config)\.ya?ml|\.circleci/.+|azure-pipelines\.yml"
)
_CHECKING = re.compile(
    r"(?i)(?<!la)(?<!at)test|lint|check(?!out)|verify|ruff|mypy|pyright|flake8|tox|nox|tsc|clippy|vet|fmt|format|cov"
)
_CI_STEP = re.compile(r"(?m)^( *)- (?:name|uses|run|id|if):.*\n?(?:\1 .*\n?|[ \t]*\n)*")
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
_NEUTRAL_KEY = re.compile(
    r"(?i)version|^(markers|pythonpath|asyncio_mode|deps|description|name|basepython|requires|\$schema"
    r"|target|lib|module(Resolution)?|outDir|sourceMap|declaration(Map)?"
    r"|package-lock|save-(exact|prefix)|min(imum)?-release-age|fund)$"
)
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

    before, after = _ci_lines(old), _ci_lines(new)
    checks, added = [line for line in before if _CHECKING.search(line)], after - before
    if any(after[line] < before[line] and not any(line in each for each in added) for line in checks):
        return True

    def if_it_checked(step: re.Match[str]) -> str:
        """A condition on a new step, or on one that checks nothing, excuses nothing."""
        is_check = any(check in line for line in _ci_lines(step[0]) for check in checks)
        title = step[0].partition("\n")[0]
        return step[0] if is_check or (_CHECKING.search(title) and title in old) else ""

    before, after = (_ci_lines(_CI_STEP.sub(if_it_checked, text)) for text in (old, new))
    return bool(_CHECKING.search(old)) and any(map(_CI_EXCUSE.search, after - before))


def _ci_lines(text: str) -> Counter[str]:
    noise = re.compile(r"(under[= ]\d+)|@\S+|\d[\d.]*|[\"']|\s#.*")  # a threshold is no version
    plain = (noise.sub(r"\1", line).strip(" -") for line in text.splitlines())
    return Counter(line for line in plain if not line.startswith(("#", "name:", "runs-on:", "key:")))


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
    import yaml

    with suppress(ValueError, configparser.Error, yaml.YAMLError):
        if not text or suffix_of(path) == "toml":
            return tomllib.loads(text)
        if suffix_of(path) in ("json", "jsonc"):
            return commented_json.parse(text.encode())
        if suffix_of(path) in ("yaml", "yml"):
            # An alias can make a small file unfold without end.
            has_alias = any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text))
            return text.encode() if has_alias else yaml.load(text, yaml.BaseLoader)
        if (units := units_of(path, text.encode())) is not None:
            return b" ".join(token for unit in units for token in unit.tokens)
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(f"[npm]\n{text}" if path.endswith(".npmrc") else text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return text.encode()


def _settings(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], set[str]]]:
    """Each setting's keys, with the words of its value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _settings(inner, (*keys, str(key)))
    elif (
        isinstance(value, list)
        and value
        and all(isinstance(each, tuple) and len(each) == 2 for each in value)
    ):
        for key in {key for key, _ in value}:  # the elements of an XML file, where a name may repeat
            yield from _settings(
                [inner.strip() for name, inner in value if name == key and inner], (*keys, key)
            )
    elif isinstance(value, bytes):
        yield keys, {repr(value)}
    elif value is not None:
        words = re.findall(r"[^\s,\[\]()'\"]+", str(value))
        yield keys, {word.lower() if word.lower() in _OFF else word for word in words}
