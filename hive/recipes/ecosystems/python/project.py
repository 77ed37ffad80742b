"""What a Python project's files say about it."""

import configparser
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hive.recipes import ci
from hive.recipes.folders import Folder, strings, table
from hive.recipes.recipe import ASIDE

_MOST_MEMBERS_APART = 4
TESTING = re.compile(r"(?i)(unit-?)?test(s|ing)?|dev(el(op(ment)?)?)?|ci")
CHECKING = re.compile(
    r"(?i)lint(ers?|ing)?|typ(es?|ing|e-?check(ing)?)|mypy|checks?|style|format(ting)?|quality"
)
_REQUIREMENTS = (
    "/*requirements*.txt",
    "/requirements/*.txt",
    "/tests/requirements*.txt",
    "/test/requirements*.txt",
)


def ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


@dataclass(frozen=True)
class PythonProject:
    folder: Folder

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return self.folder.toml("pyproject.toml")

    @cached_property
    def setup_cfg(self) -> dict[str, dict[str, str]]:
        return ini(self.folder.text("setup.cfg"))

    def tool(self, *keys: str) -> dict[str, Any]:
        return table(self.pyproject, "tool", *keys)

    @property
    def is_package(self) -> bool:
        has_metadata = (
            "project" in self.pyproject or "build-system" in self.pyproject or "metadata" in self.setup_cfg
        )
        is_application = (
            self.tool("uv").get("package") is False or self.tool("poetry").get("package-mode") is False
        )
        return (has_metadata or "setup.py" in self.folder) and not is_application

    @cached_property
    def members(self) -> list[str]:
        """The folders of its uv workspace."""
        members = strings(self.tool("uv", "workspace").get("members"))
        patterns = (f"/{member}/pyproject.toml" for member in members)
        return [posixpath.dirname(path) for path in self.folder.glob(*patterns)]

    @cached_property
    def workspace(self) -> "PythonProject":
        """The project whose workspace it is a member of, or else itself."""
        around = map(PythonProject, self.folder.parents)
        return next(
            (each for each in around if self.folder.path in map(each.folder.rooted, each.members)), self
        )

    @cached_property
    def inner(self) -> list[str]:
        """The projects below it that have tests of their own, and are set up and tested apart from it."""
        folders = set(map(posixpath.dirname, self.folder.glob("*/**/pyproject.toml", "*/**/setup.py")))
        tested = sorted(
            each for each in folders if not ASIDE.search(each) and self.folder.glob(f"/{each}/**/test*.py")
        )
        # Each takes an environment of its own, so a large workspace is tested as a whole.
        return [each for each in tested if each not in self.members or len(tested) <= _MOST_MEMBERS_APART]

    @cached_property
    def extras(self) -> dict[str, list[str]]:
        declared = table(self.pyproject, "project", "optional-dependencies") or self.tool("poetry", "extras")
        declared = declared or self.tool("setuptools", "dynamic", "optional-dependencies")
        configured = self.setup_cfg.get("options.extras_require", {})
        scripted = self.folder.text("setup.py").partition("extras_require")[2]
        found = dict(re.findall(r"""["']([\w-]+)["']\s*:\s*(\[[^]]*\]|\w+)""", scripted))
        return (
            {name: re.findall(r"""["']([^"']+)["']""", entries) for name, entries in found.items()}
            | {name: entries.split("\n") for name, entries in configured.items()}
            | {name: strings(entries) for name, entries in declared.items()}
        )

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """Each dependency group, with those that it includes."""
        declared = table(self.pyproject, "dependency-groups")

        def entries(name: str, seen: frozenset[str]) -> Iterator[str]:
            listed = declared.get(name)
            for entry in listed if isinstance(listed, list) and name not in seen else ():
                if isinstance(entry, str):
                    yield entry
                else:
                    yield from entries(str(table(entry).get("include-group")), seen | {name})

        return {name: list(entries(name, frozenset())) for name in declared}

    @cached_property
    def requirement_files(self) -> dict[str, list[str]]:
        return {path: self.folder.text(path).split("\n") for path in self.folder.glob(*_REQUIREMENTS)}

    @cached_property
    def tox(self) -> dict[str, Any]:
        """The settings that all of tox's environments share."""
        native = table(self.folder.toml("tox.toml") or self.tool("tox"), "env_run_base")
        legacy = ini(self.folder.text("tox.ini") or str(self.tool("tox").get("legacy_tox_ini", "")))
        return native or legacy.get("testenv") or self.setup_cfg.get("testenv", {})

    @property
    def tox_file(self) -> str:
        shared = "pyproject.toml" if self.tool("tox") else "setup.cfg"
        return self.folder.first("tox.toml", "tox.ini") or shared

    @cached_property
    def jobs(self) -> list[ci.CiJob]:
        commands = self.tox.get("commands", [])
        if isinstance(commands, str):
            # A factor's condition stands before its command, and what the user may pass stands in braces.
            tox_syntax = r"(?m)^\s*[\w!,{}-]+:\s+|\{(env|posargs)\w*(:([^{}]*))?\}"
            commands = ci.commands(re.sub(tox_syntax, lambda found: found[3] or "", commands))
        from_tox = [strings(each) for each in commands] if isinstance(commands, list) else []
        return [ci.CiJob(self.tox_file, from_tox), *ci.jobs(self.folder)]

    def call(self, *programs: str) -> tuple[list[str], str] | None:
        """The arguments with which the project first runs one of these programs, and where it says so."""
        calls = ((call, job.source) for job in self.jobs for name in programs for call in job.calls(name))
        return next(calls, None)

    def mentions(self, package: str) -> bool:
        """Whether any manifest names this package."""
        manifests = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "tox.ini", "environment.yml")
        texts = map(self.folder.text, (*manifests, *self.requirement_files))
        return any(re.search(rf"(?i)(?<![\w-]){package}\b", text) for text in texts)

    @cached_property
    def interpreter(self) -> tuple[str, str]:
        """The versions of Python that it asks for, as a specifier, and where it does."""
        for folder in (self.folder, *self.folder.parents):
            for name, pattern in ((".python-version", r"^(?:cpython-)?"), (".tool-versions", r"^python +")):
                if found := re.search(pattern + r"(3\.\d+)", folder.text(name), re.MULTILINE):
                    return f"=={found[1]}.*", folder.rooted(name)
        scripted = re.search(r"""python_requires\s*=\s*["']([^"']+)""", self.folder.text("setup.py"))
        conda = re.search(r"(?m)^\s*- *python *=+ *(3\.\d+)", self.folder.text("environment.yml"))
        pipenv = table(self.folder.toml("Pipfile"), "requires").get("python_version")
        wishes = {
            "pyproject.toml": table(self.pyproject, "project").get("requires-python")
            or _from_poetry(self.tool("poetry", "dependencies").get("python")),
            "setup.cfg": self.setup_cfg.get("options", {}).get("python_requires"),
            "setup.py": scripted and scripted[1],
            "Pipfile": pipenv and f"=={pipenv}.*",
            "environment.yml": conda and f"=={conda[1]}.*",
        }
        return next(((str(wish).replace(" ", ""), name) for name, wish in wishes.items() if wish), ("", ""))


def chosen(options: Iterable[str], *rules: re.Pattern[str], named: Iterable[str] = ()) -> list[str]:
    return [name for name in options if name in named or any(rule.fullmatch(name) for rule in rules)]


def _from_poetry(constraint: object) -> str:
    if not isinstance(constraint, str) or "|" in constraint or constraint == "*":
        return ""
    if found := re.fullmatch(r"([~^]?)(3\.\d+)[.\d*]*", constraint):
        return f">={found[2]}" if found[1] == "^" else f"=={found[2]}.*"
    return re.sub(r"(?<=\d) +(?=[<>!])", ",", constraint)
