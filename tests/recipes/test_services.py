import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from hive.errors import Stopped
from hive.recipes import services
from hive.recipes.recipe import Service
from hive.recipes.service_detection import detect_services
from hive.recipes.services import (
    SERVICE_FAILED,
    readable_for,
    service_obstacle,
    service_variables,
    with_services,
)
from hive.workspace.sandbox import UNCONFINED, Policy, toolchain_paths
from hive.workspace.trees import EMPTY_TREE, TreeStore
from tests.support.sandboxes import ISOLATED, processes_marked, sandbox_named

POSTGRES, REDIS = Service("postgres"), Service("redis")


@pytest.fixture
def run(tmp_path):
    def run(name, wanted, script, stdin=None, **options):
        try:
            readable = (*readable_for(wanted), *toolchain_paths(sys.executable))
        except Stopped as missing:
            pytest.skip(str(missing))
        clients = [str(services._server(each.name).parent) for each in wanted]
        env = {"PATH": ":".join([*clients, "/usr/bin", "/bin"]), "TMPDIR": str(tmp_path / "scratch")}
        (tmp_path / "scratch").mkdir(exist_ok=True)
        policy = Policy(writable=(tmp_path,), readable=readable, unprivileged=True, seconds=300, **options)
        argv = with_services(wanted, ["sh", "-c", script], sys.executable)
        env |= service_variables(wanted)
        return sandbox_named(name).run(argv, cwd=tmp_path, env=env, policy=policy, stdin=stdin)

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts programs on a machine that has no server. A copy of `false` counts as a real one."""
    binary = shutil.which("false")
    monkeypatch.setattr(services, "_FOLDERS", f"{tmp_path}/postgresql/*/bin")
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def install(*paths, script=None):
        for path in (tmp_path / each for each in paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(binary, path)
            if script:
                path.write_text(script)

    return install


@pytest.mark.slow
@pytest.mark.toolchain
@pytest.mark.parametrize("name", ISOLATED)
def test_postgres_is_fresh_for_each_command(name, run, tmp_path):
    wanted = [Service("postgres", 6543, "shop user", "p@ss/word", 'shop "test"')]
    script = (
        """psql "$DATABASE_URL" -qc 'create table t (n int)' && psql -Atc 'select user, current_database()'"""
    )
    for _ in range(2):
        finished = run(name, wanted, script)
        assert (finished.code, finished.output) == (0, 'shop user|shop "test"\n')
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.slow
@pytest.mark.toolchain
@pytest.mark.parametrize("name", ISOLATED)
def test_both_servers_run_together_with_their_defaults(name, run):
    finished = run(name, [POSTGRES, REDIS], "psql -h localhost -Atc 'select 1' && redis-cli ping")
    assert (finished.code, finished.output) == (0, "1\nPONG\n")


@pytest.mark.parametrize("name", ISOLATED)
def test_the_commands_streams_and_status_are_untouched(name, run):
    finished = run(name, [REDIS], 'redis-cli -u "$REDIS_URL" incr n; cat; echo err >&2; exit 7', stdin="in")
    assert (finished.code, finished.stdout, finished.stderr) == (7, "1\nin", "err\n")
    assert run(name, [REDIS], "kill -TERM $$").code == 143


@pytest.mark.parametrize("user", ["default", "shop"])
def test_redis_takes_any_password(user, run):
    wanted = [Service("redis", user=user, password='a "b"\n@', database="2")]
    assert run("landlock", wanted, 'redis-cli -u "$REDIS_URL" acl whoami').stdout == f"{user}\n"


@pytest.mark.parametrize("name", ["none", "landlock-alone"])
def test_without_namespaces_a_server_of_the_users_is_never_used(name, run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        port = theirs.getsockname()[1]
        wanted = [Service("redis", port)]
        finished = run(name, wanted, "echo ran", tcp=True)
        assert (finished.code, finished.stdout) == (SERVICE_FAILED, "")
        assert f"port {port} is in use" in finished.stderr
        assert f"port {port}" in service_obstacle(wanted, sandbox_named(name), True)
    assert service_obstacle(wanted, sandbox_named(name), True) == ""
    finished = run(name, wanted, f"redis-cli -p {port} ping", tcp=True)
    assert finished.output == "PONG\n"
    assert not processes_marked(f"127.0.0.1:{port}")


def test_a_host_that_the_user_opened_is_never_taken_for_the_service(run):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        port = theirs.getsockname()[1]
        finished = run("landlock", [Service("redis", port)], "echo ran", hosts=(f"localhost:{port}",))
    assert (finished.code, finished.stdout) == (SERVICE_FAILED, "")


def test_a_server_that_does_not_start_shows_its_log(run):
    sandbox = sandbox_named("landlock-alone")
    if not sandbox.loopback_obstacle():
        pytest.skip("this kernel cannot refuse TCP")
    with socket.create_server(("127.0.0.1", 0)) as free:
        wanted = [Service("redis", free.getsockname()[1])]
    finished = run("landlock-alone", wanted, "echo ran")
    assert (finished.code, finished.stdout) == (SERVICE_FAILED, "")
    assert "Permission denied" in finished.stderr
    assert service_obstacle(wanted, sandbox, False) == sandbox.loopback_obstacle()


def test_a_missing_server_is_named_with_how_to_install_it(install):
    install("bin/postgres", "bin/initdb", "bin/redis-server", script="#!/bin/sh\n")
    with pytest.raises(Stopped, match=r"PostgreSQL.*install postgresql"):
        readable_for([POSTGRES])
    assert "install redis" in service_obstacle([REDIS], UNCONFINED, False)


def test_the_newest_real_server_is_found_behind_a_wrapper(install, tmp_path):
    install("bin/postgres", script="#!/bin/sh\n")
    install(*(f"postgresql/{version}/bin/{name}" for version in (9.6, 16) for name in ("postgres", "initdb")))
    install("postgresql/17/bin/psql", "bin/valkey-server")
    command = " ".join(with_services([POSTGRES, REDIS], ["true"], "python"))
    assert f"{tmp_path}/postgresql/16/bin/postgres" in command and "valkey-server" in command


def test_a_server_brings_its_own_shared_files_and_no_others(install, tmp_path):
    install("bin/postgres", "bin/initdb", "share/postgresql/postgres.bki", "share/keyrings/login")
    readable = readable_for([POSTGRES])
    assert tmp_path / "share/postgresql" in readable
    assert not any(Path(tmp_path, "share/keyrings").is_relative_to(path) for path in readable)


def test_root_without_namespaces_is_told_why_postgres_cannot_start(install, monkeypatch):
    install("bin/postgres", "bin/initdb")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert "ordinary user" in service_obstacle([POSTGRES], UNCONFINED, False)


def test_no_service_changes_nothing():
    assert (readable_for([]), service_variables([]), with_services([], ["a"], "python")) == ((), {}, ["a"])


WORKFLOW = """
env: {REGION: eu, DB_NAME: shop}
jobs:
  deploy:
    services: {postgres: {image: postgres, env: {POSTGRES_DB: wrong}}}
    steps: [{run: ./migrate}]
  test:
    services:
      db:
        image: postgres:${{ matrix.version }}
        env: {POSTGRES_USER: ci, POSTGRES_PASSWORD: 0123, POSTGRES_DB: "${{ env.DB_NAME }}"}
        ports: [5433:5432]
      cache: {image: "docker.io/library/redis:7-alpine"}
      metrics: {image: postgres-exporter}
    env:
      DATABASE_URL: postgres://ci:0123@db:5432/shop
      DB_HOST: db
      DB_PORT: ${{ job.services.db.ports[5432] }}
      DB_KIND: db
      TOKEN: x${{ secrets.TOKEN }}
      PATH: /opt/ci
      PIP_INDEX_URL: https://elsewhere.example
    steps:
      - run: pytest
        env: {DEBUG: true}
"""
COMPOSE = """
x-common: &common
  environment:
    - POSTGRES_PASSWORD=${PASSWORD:?unset}
    - POSTGRES_DB=${NAME:-app}
services:
  db: {<<: *common, image: "postgres:18"}
  cache: {image: valkey/valkey, command: [valkey-server, --requirepass, "${PASSWORD}"], ports: !reset []}
"""


@pytest.fixture
def detect(tmp_path):
    store = TreeStore(tmp_path / "store")
    store.create()
    return lambda files, folder="": detect_services(store.tree(EMPTY_TREE).with_files(files), folder)


def test_a_workflows_test_job_gives_the_services_and_literal_variables(detect):
    found, variables, source = detect({".github/workflows/ci.yml": WORKFLOW, "requirements.txt": "asyncpg"})
    assert (found, source) == ((Service("postgres", 5433, "ci", "0123", "shop"),), ".github/workflows/ci.yml")
    assert variables == {
        "REGION": "eu",
        "DB_NAME": "shop",
        "DATABASE_URL": "postgres://ci:0123@127.0.0.1:5433/shop",
        "DB_HOST": "127.0.0.1",
        "DB_PORT": "5433",
        "DB_KIND": "db",
        "DEBUG": "true",
    }


def test_compose_files_are_read_with_the_tracked_env_and_never_hives_own(detect, monkeypatch):
    monkeypatch.setenv("MINE", "private")
    files = {
        "compose.yml": COMPOSE,
        "compose.override.yml": "services: {db: {ports: ['127.0.0.1:15432:5432']}}",
        ".env": "PASSWORD=pw\nURL=postgresql://postgres:${PASSWORD}@db/app\nLEAK=${MINE}\nRAW='$a'",
        "api/go.mod": "require github.com/jackc/pgx/v5 v5.7.0\nrequire github.com/redis/go-redis/v9 v9.0.0",
        "web/package.json": '{"description": "No redis here", "dependencies": {"jpg": "1", "pg-ish": "1"}}',
    }
    assert detect(files, "api") == (
        (Service("postgres", 15432, "", "pw", "app"), Service("redis", password="pw")),
        {"PASSWORD": "pw", "URL": "postgresql://postgres:pw@127.0.0.1:15432/app", "LEAK": "", "RAW": "$a"},
        "compose.yml",
    )
    assert detect(files, "web") == detect(files) == ((), {}, "")


def test_the_job_that_tests_this_folder_wins(detect):
    job = "services: {r: {image: redis}}, env: {WHO: %s}, steps: [{run: npm test, working-directory: ./%s/}]"
    workflow = "jobs:\n" + "".join(f"  {name}: {{{job % (name, name)}}}\n" for name in "ab")
    files = {".github/workflows/ci.yaml": workflow, "b/package.json": '{"dependencies": {"ioredis": "5"}}'}
    assert detect(files, "b")[:2] == ((REDIS,), {"WHO": "b"})


@pytest.mark.parametrize(
    "text",
    [
        "services: [",
        "services: \0",
        "- services",
        "services: " + "[" * 600,
        "services: {? [a] : b}",
        "services: &a {db: *a}",
        "services: {db: {image: [postgres], environment: 3, ports: {}}, other: }",
        "jobs: {a: {services: 3, steps: [3, {run: test, env: x}]}, b: c}",
    ],
    ids=range(8),
)
def test_malformed_yaml_gives_nothing(detect, text):
    files = {"compose.yaml": text, ".github/workflows/ci.yml": text, "requirements.txt": "psycopg"}
    assert detect(files) == ((), {}, "")
