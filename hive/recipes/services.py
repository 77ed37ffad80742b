"""The servers that a project's tests need, started afresh inside each sandboxed command."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from msgspec import structs

from hive.errors import Stopped
from hive.i18n import tr
from hive.recipes.helpers import run_services
from hive.recipes.recipe import Service
from hive.workspace.sandbox import Sandbox, toolchain_paths
from hive.workspace.sandbox.remedies import install_command, namespace_remedy

SERVICE_FAILED = run_services.SERVICE_FAILED
_HELPER = Path(run_services.__file__).resolve()
_TITLES = {"postgres": "PostgreSQL", "redis": "Redis"}
_PROGRAMS = {"postgres": ("postgres",), "redis": ("redis-server", "valkey-server")}
_PACKAGES = {"postgres": "postgresql", "redis": "redis-server"}
# Where packages put a server without putting it on PATH.
_FOLDERS = """
/usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/libexec/postgresql* /usr/local/pgsql/bin /usr/bin
/opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin /opt/homebrew/bin /usr/local/bin
/home/linuxbrew/.linuxbrew/opt/postgresql*/bin /Applications/Postgres.app/Contents/Versions/*/bin
"""


def with_defaults(service: Service) -> Service:
    """The defaults are those of the servers' official container images."""
    if service.name == "redis":
        return structs.replace(service, port=service.port or 6379, database=service.database or "0")
    user = service.user or "postgres"
    return Service(
        "postgres", service.port or 5432, user, service.password or "postgres", service.database or user
    )


def readable_for(services: Sequence[Service]) -> tuple[Path, ...]:
    """What `Policy.readable` needs to start them, besides the Python that is given to `with_services`."""
    paths = [_HELPER.parent] if services else []
    for service in services:
        program = _server(service.name)
        paths += toolchain_paths(str(program))
        if service.name == "postgres":
            paths += _postgres_data(program.parent.parent)
    return tuple(dict.fromkeys(paths))


def service_variables(services: Sequence[Service]) -> dict[str, str]:
    """The usual variables by which a client finds the first server of each kind."""
    variables = {}
    for service in map(with_defaults, reversed(services)):
        user, password, database = (
            quote(each, safe="") for each in (service.user, service.password, service.database)
        )
        place = f"{f'{user}:{password}@' if password else ''}127.0.0.1:{service.port}/{database}"
        if service.name == "redis":
            variables["REDIS_URL"] = f"redis://{place}"
        else:
            variables |= {
                "DATABASE_URL": f"postgresql://{place}",
                "PGHOST": "127.0.0.1",
                "PGPORT": str(service.port),
                "PGUSER": service.user,
                "PGPASSWORD": service.password,
                "PGDATABASE": service.database,
            }
    return variables


def with_services(services: Sequence[Service], argv: Sequence[str], python: str) -> list[str]:
    """A command that runs `argv` beside fresh servers. Run it with `Policy.unprivileged`."""
    if not services:
        return list(argv)
    servers = [
        structs.asdict(with_defaults(each)) | {"program": str(_server(each.name))} for each in services
    ]
    return [python, "-I", str(_HELPER), json.dumps(servers), *argv]


def service_obstacle(services: Sequence[Service], sandbox: Sandbox, allow_tcp: bool = False) -> str:
    """Why these servers cannot start on this machine, with the remedy. Empty if they can."""
    try:
        readable_for(services)
    except Stopped as missing:
        return str(missing)
    if not services or sandbox.namespaces:
        return ""
    if os.geteuid() == 0 and any(service.name == "postgres" for service in services):
        return tr(
            "PostgreSQL refuses to run as root, and this sandbox cannot show it another user. "
            "Run HIVE as an ordinary user, or in a sandbox with user namespaces. {remedy}",
            remedy=namespace_remedy().text if sandbox.confined else "",
        ).strip()
    if obstacle := sandbox.loopback_obstacle(allow_tcp):
        return obstacle
    for service in map(with_defaults, services):
        if run_services.is_taken(service.port):
            return tr(
                "The tests need a {server} of their own on port {port}, which is in use on this machine. "
                "Stop what uses it, or give the service another port in the recipe.",
                server=_TITLES[service.name],
                port=service.port,
            )
    return ""


def _server(name: str) -> Path:
    for folder in _folders():
        for program in (folder / each for each in _PROGRAMS[name]):
            if not _is_binary(program):
                continue
            real = program.resolve()
            if name == "postgres" and _is_binary(real.with_name("initdb")):
                return real
            # Not `real`: Redis is one program under several names, and acts by the name.
            if name == "redis" and real.name.startswith(("redis", "valkey")):
                return program
    raise Stopped(
        tr(
            "The tests need {server}, and its server is not installed. Install it: {command}",
            server=_TITLES[name],
            command=install_command(_PACKAGES[name]),
        )
    )


def _folders() -> Iterator[Path]:
    yield from (Path(each) for each in os.get_exec_path() if Path(each).is_absolute())
    if conda := os.environ.get("CONDA_PREFIX"):
        yield Path(conda, "bin")
    for pattern in _FOLDERS.split():
        yield from map(Path, sorted(glob.glob(pattern), key=_version, reverse=True))  # noqa: PTH207


def _version(folder: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", folder)]


def _is_binary(program: Path) -> bool:
    """A wrapper script would look for its configuration or its server outside the sandbox."""
    try:
        with program.open("rb") as file:
            return file.read(2) != b"#!" and os.access(program, os.X_OK)
    except OSError:
        return False


def _postgres_data(prefix: Path) -> Iterator[Path]:
    """Not all of `share` unless it is PostgreSQL's: ~/.local/share holds keyrings."""
    homebrew = [folder.parent for folder in prefix.parents if folder.name == "Cellar"]
    for share in (each / "share" for each in (prefix, *homebrew)):
        if (share / "postgres.bki").is_file():
            yield share
        else:
            yield from (*share.glob("postgresql*"), *share.glob("zoneinfo"))
