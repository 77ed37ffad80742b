"""Finds the servers that a project's tests need, in its CI workflows and its compose files."""

import io
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import yaml
from dotenv.parser import parse_stream

from hive.recipes.folders import Folder
from hive.recipes.recipe import Service
from hive.recipes.services import with_defaults
from hive.workspace.trees import Tree

Kind = Literal["postgres", "redis"]
Variables = dict[str, str]
Found = Iterator[tuple[dict[str, Service], Variables, str]]  # the servers by their host names

_MAX_CHARACTERS = 200_000
_MAX_VALUE = 4000
_IMAGES: dict[Kind, str] = {
    "postgres": r"postgres|postgresql|postgis|pgvector|timescaledb(-ha)?",
    "redis": r"redis|valkey|redis-stack(-server)?",
}
_CLIENTS: dict[Kind, str] = {
    "postgres": r"psycopg2?(-binary|-pool|cffi)?|asyncpg|aiopg|pg8000|pg|pg-promise|postgres(ql)?|pgx|lib/pq"
    r"|tokio-postgres|adapter-pg",
    "redis": r"(io|aio|hi|go-|django[-_]|channels[-_]|data-)?redis|valkey(-go)?|redigo|jedis|lettuce-core|bullmq",
}
_MANIFESTS = """
pyproject.toml setup.py setup.cfg Pipfile tox.ini environment.y*ml *requirements*.txt *requirements*.in
requirements/* package.json go.mod Cargo.toml pom.xml build.gradle* Gemfile
"""
_COMPOSE_NAMES = ("compose", "docker-compose")
_RUNS_TESTS = re.compile(r"\b(tests?|pytest|unittest|tox|nox|jest|vitest|mocha|nextest|verify)\b")
# These describe the CI machine or the container, and would break a command anywhere else.
_NOT_FOR_TESTS = re.compile(
    r"(PATH|HOME|TMPDIR|SHELL|ENV|BASH_ENV|PWD|VIRTUAL_ENV|PYTHON(PATH|HOME)|NODE_(PATH|OPTIONS)|GO(PATH|CACHE|PROXY)"
    r"|\w+_(HOME|PROXY)|(LD|DYLD|PIP|UV|POETRY|NPM_CONFIG|YARN|CARGO|RUSTUP|HIVE|HERMES|GIT|GITHUB)_\w+)",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?:(:?[-?])([^{}]*))?\})")
_EXPRESSION = re.compile(r"\$\{\{([^{}]*)\}\}")


def detect_services(tree: Tree, folder: str) -> tuple[tuple[Service, ...], Variables, str]:
    """The services of the part at `folder`, the variables that its tests expect, and the file that says so."""
    if wanted := _clients(tree, folder):
        for source in (_from_workflows, _from_compose):
            for servers, variables, path in source(tree, folder, wanted):
                kept = {name: text for name, text in variables.items() if _suits_tests(name, text)}
                return tuple(servers.values()), _on_loopback(kept, servers), path
    return (), {}, ""


def _clients(tree: Tree, folder: str) -> set[Kind]:
    place = Folder(tree, folder)
    manifests = place.glob(*(f"/{pattern}" for pattern in _MANIFESTS.split()))
    text = "\n".join(text[:_MAX_CHARACTERS] for _, text in place.texts(manifests))
    text = re.sub(r"(?m)(^|\s)#.*|^\W*(description|keywords)\b.*|.*// indirect$", "", text)
    return {kind for kind, names in _CLIENTS.items() if re.search(rf"(?i)(?<![\w-])({names})(?![\w-])", text)}


def _from_workflows(tree: Tree, folder: str, wanted: set[Kind]) -> Found:
    paths = [path for path in tree.entries if re.fullmatch(r"\.github/workflows/[^/]+\.ya?ml", path)]
    found: list[tuple[bool, tuple[dict[str, Service], Variables, str]]] = []
    for path in paths:
        workflow = _document(tree, path)
        for job in map(_table, _table(workflow.get("jobs")).values()):
            steps = [_table(step) for step in _list(job.get("steps"))]
            tests = [step for step in steps if _RUNS_TESTS.search(_text(step.get("run")))]
            if not tests:
                continue
            places = [_working_folder(step, job, workflow) for step in tests]
            step = tests[places.index(folder)] if folder in places else tests[-1]
            shared = _literals(_variables(workflow.get("env")) | _variables(job.get("env")), {})
            servers = {}
            for name, container in _table(job.get("services")).items():
                settings = _literals(_variables(_table(container).get("env")), shared)
                if (server := _service(_table(container), settings, {})) and server.name in wanted:
                    servers[name] = server
            if servers:
                variables = shared | _literals(_variables(step.get("env")), shared)
                found.append((folder not in places, (servers, variables, path)))
    yield from (each for _, each in sorted(found, key=lambda pair: pair[0]))


def _working_folder(step: dict[str, Any], job: dict[str, Any], workflow: dict[str, Any]) -> str:
    levels = (step, *(_table(_table(each.get("defaults")).get("run")) for each in (job, workflow)))
    named = next(filter(None, (_text(level.get("working-directory")) for level in levels)), ".")
    return posixpath.normpath(f"/{named}").lstrip("/")


def _literals(variables: Variables, env: Variables) -> Variables:
    """Without those that only GitHub can work out, such as secrets."""

    def known(match: re.Match[str]) -> str:
        expression = match[1].strip()
        if port := re.fullmatch(r"job\.services\.[\w-]+\.ports\[['\"]?([0-9]+)['\"]?\]", expression):
            return port[1]
        return env.get(expression[4:], match[0]) if expression.startswith("env.") else match[0]

    filled = {name: _EXPRESSION.sub(known, text) for name, text in variables.items()}
    return {name: text for name, text in filled.items() if "${{" not in text}


def _from_compose(tree: Tree, folder: str, wanted: set[Kind]) -> Found:
    for place in (folder, *(parent.path for parent in Folder(tree, folder).parents)):
        containers: dict[str, dict[str, Any]] = {}
        paths = [
            path
            for variant in ("", ".override", ".test")
            for name in _COMPOSE_NAMES
            for ending in ("yaml", "yml")
            if (path := posixpath.join(place, f"{name}{variant}.{ending}")) in tree
        ]
        for path in paths:
            for name, value in _table(_document(tree, path).get("services")).items():
                earlier, later = containers.get(name, {}), _table(value)
                environment = _variables(earlier.get("environment")) | _variables(later.get("environment"))
                containers[name] = earlier | later | {"environment": environment}
        dotenv = _dotenv(tree.text(posixpath.join(place, ".env")))
        servers = {}
        for name, container in containers.items():
            settings = {key: _expand(text, dotenv) for key, text in container["environment"].items()}
            settings = (dotenv if "env_file" in container else {}) | settings
            if (server := _service(container, settings, dotenv)) and server.name in wanted:
                servers[name] = server
        if servers:
            yield servers, dotenv, paths[0]


def _dotenv(text: str) -> Variables:
    variables: Variables = {}
    # Not dotenv_values(), which would fill a reference from HIVE's own environment.
    for line in parse_stream(io.StringIO(text[:_MAX_CHARACTERS])):
        if line.key and line.value is not None:
            literal = line.original.string.partition("=")[2].lstrip().startswith("'")
            variables[line.key] = line.value if literal else _expand(line.value, variables)
    return variables


def _expand(text: str, variables: Variables) -> str:
    def value(match: re.Match[str]) -> str:
        if match[0] == "$$":
            return "$"
        return variables.get(match[1] or match[2]) or (match[4] if match[3] in ("-", ":-") else "")

    return _REFERENCE.sub(value, text[:_MAX_VALUE])[:_MAX_VALUE]


def _service(container: dict[str, Any], settings: Variables, dotenv: Variables) -> Service | None:
    image = _expand(_EXPRESSION.sub("", _text(container.get("image"))), dotenv)
    name = re.split("[:@]", image.rpartition("/")[2])[0]
    kind = next((kind for kind, names in _IMAGES.items() if re.fullmatch(names, name)), None)
    if kind is None:
        return None
    port = _published(container, with_defaults(Service(kind)).port, dotenv)
    if kind == "redis":
        command = container.get("command")
        words = _text(command) or shlex.join(_text(word) for word in _list(command))
        given = re.search(r"--requirepass[ =]+['\"]?([^\s'\"]+)", _expand(words, dotenv))
        return Service(kind, port, password=given[1] if given else settings.get("REDIS_PASSWORD", ""))
    user, password, database = (settings.get(f"POSTGRES_{each}", "") for each in ("USER", "PASSWORD", "DB"))
    return Service(kind, port, user, password, database)


def _published(container: dict[str, Any], usual: int, dotenv: Variables) -> int:
    """The port at which the host reaches the server, or 0 for the usual one."""
    for entry in _list(container.get("ports")):
        written = _text(entry) or ":".join(_text(_table(entry).get(key)) for key in ("published", "target"))
        match = re.search(rf"(?:^|:)([0-9]{{4,5}}):{usual}(/tcp)?$", _expand(written, dotenv))
        if match and int(match[1]) != usual and 1024 <= int(match[1]) < 65536:
            return int(match[1])
    return 0


def _on_loopback(variables: Variables, servers: Mapping[str, Service]) -> Variables:
    """A container's name becomes 127.0.0.1, and its inner port the one that the server is given."""
    result = dict(variables)
    for host, server in servers.items():
        usual, port = with_defaults(Service(server.name)).port, with_defaults(server).port
        in_url = re.compile(rf"(://(?:[^/@\s]*@)?){re.escape(host)}(?::{usual})?(?=[/?]|$)")
        for name, text in result.items():
            if text == f"{host}:{usual}":
                result[name] = f"127.0.0.1:{port}"
            elif text == host and (stem := re.fullmatch(r"(\w*?)(HOST|HOSTNAME|SERVER|ADDR|ADDRESS)", name)):
                result[name] = "127.0.0.1"
                if result.get(f"{stem[1]}PORT") == str(usual):
                    result[f"{stem[1]}PORT"] = str(port)
            else:
                result[name] = in_url.sub(rf"\g<1>127.0.0.1:{port}", text)
    return result


def _suits_tests(name: str, text: str) -> bool:
    fit = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and text.replace("\n", "").isprintable()
    return bool(fit) and not _NOT_FOR_TESTS.fullmatch(name)


def _document(tree: Tree, path: str) -> dict[str, Any]:
    text = tree.text(path)
    if "services" not in text or len(text) > _MAX_CHARACTERS:
        return {}
    try:
        # This loader keeps every value as it is written, and takes compose's own tags such as !reset.
        return _table(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}


def _table(value: object) -> dict[str, Any]:
    """A mapping, with the mappings that its `<<` names merged in."""
    if not isinstance(value, dict):
        return {}
    merged: dict[str, Any] = {}
    for base in reversed(_list(value.get("<<")) or [value.get("<<")]):
        merged |= base if isinstance(base, dict) else {}
    return {key: each for key, each in (merged | value).items() if key != "<<"}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _variables(value: object) -> Variables:
    """From a mapping, or from compose's list of NAME=value."""
    pairs = (_text(entry).partition("=") for entry in _list(value))
    listed = {name: text for name, equals, text in pairs if equals}
    return listed | {name: text for name, text in _table(value).items() if isinstance(text, str)}
