"""Real installations: what is cached, where packages come from, and what stops a build."""

import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from hive.recipes.checkouts import InstallError
from hive.recipes.environments import Environments
from hive.recipes.registries import registry_access
from hive.recipes.stacks import Stack
from hive.settings.schema import Settings
from hive.workspace.sandbox import find_sandbox
from tests.support.environment import wheel
from tests.support.server import ModelServer
from tests.support.team import ADD, IDEA, Team, asked, build, configure, files, flags, hive


@pytest.fixture
def own_settings(tmp_path, monkeypatch, installs):
    """A user with no registry settings, and an empty cache."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_", "XDG_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("HIVE_CACHE_DIR", str(tmp_path / "cache"))
    return home


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


@pytest.mark.slow
def test_a_missing_toolchain_stops_the_build_until_it_is_there(quick, hermes_home, tmp_path, monkeypatch):
    configure(hermes_home, stacks={"mine": {"extends": "python", "requires": ["no-such-compiler"]}})
    with ModelServer(Team()) as server:
        stopped = build(server, IDEA, "--stack", "mine")
        assert (stopped.status, server.requests) == (4, [])
        assert "needs no-such-compiler on PATH" in stopped.output

        (tmp_path / "tools").mkdir()
        (tmp_path / "tools/no-such-compiler").touch(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'tools'}:{os.environ['PATH']}")
        ran = hive("resume", "--yes", *flags(server))
    assert (ran.status, ran.json["tasks"][0]["attempts"]) == (0, 1), ran.output


@pytest.mark.parametrize(
    "stack",
    [
        "python",
        pytest.param(
            "node", marks=[pytest.mark.slow, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")]
        ),
    ],
)
def test_an_outage_stops_the_build_before_any_model_is_paid(own_settings, closed_port, monkeypatch, stack):
    (own_settings / "pip.conf").write_text(f"[global]\nindex-url = {closed_port}\nextra-index-url =\n")
    (own_settings / ".npmrc").write_text(f"registry = {closed_port}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(own_settings / "pip.conf"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with ModelServer(Team()) as server:
        ran = build(server, IDEA, "--stack", stack)

    assert (ran.status, server.requests, ran.json["tasks"]) == (4, [], [])
    assert "registry did not answer" in ran.output
    assert closed_port in ran.output


@pytest.mark.slow
def test_an_outage_in_a_task_uses_up_no_attempt(quick, hermes_home, ready_environment):
    down = "grep -q six \"$REQUIREMENTS\" && { echo 'error sending request'; exit 2; }"
    link = f'ln -s "{ready_environment}" "$ENV"'
    configure(hermes_home, stacks={"python": {"install": f"{down}\n{link}", "package": ""}})
    with ModelServer(Team(coder=files({"calc.py": ADD, "requirements.txt": "six\n"}))) as server:
        assert build(server).status == 4
        configure(hermes_home, stacks={"python": {"install": link, "package": ""}})
        ran = hive("resume", "--yes", *flags(server))

    assert (ran.status, ran.json["tasks"][0]["attempts"], len(asked(server, "coder"))) == (0, 1, 1)


@pytest.mark.slow
def test_an_undeclared_import_fails_even_where_no_test_reaches_it(quick):
    hidden = f"{ADD}\n\ndef dump(value):\n    import yaml\n\n    return yaml.dump(value)\n"
    with ModelServer(Team(coder=[files({"calc.py": hidden}), files({"calc.py": ADD})])) as server:
        assert build(server).status == 0
    assert "imports yaml, which is neither" in asked(server, "coder")[1].text


def test_a_pin_must_be_in_the_wheel_folder_whatever_is_cached(
    own_settings, environments_of, tree_of, monkeypatch
):
    for folder, version in (("full", "2.0"), ("short", "1.0")):
        for name in ("pytest", "hatchling", "tiny"):
            wheel(own_settings / folder, name, version)
    environments, tree = environments_of("python"), tree_of({"requirements.txt": "tiny==2.0\n"})
    monkeypatch.chdir(own_settings)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", "full")
    with environments.set_up(tree) as checkout:
        assert list(checkout.installed.glob("lib/*/site-packages/tiny-2.0.dist-info"))

    monkeypatch.setenv("PIP_FIND_LINKS", "short")
    for fresh in (False, True):
        with pytest.raises(InstallError, match=r"tiny==2\.0"), environments.set_up(tree, fresh=fresh):
            pass


def test_only_the_credentials_of_a_named_registry_are_passed_on(own_settings, monkeypatch):
    monkeypatch.setenv("TOKEN", "reads")
    lines = [
        "@our:registry=https://npm.invalid/",
        "//npm.invalid/:_authToken=${TOKEN}",
        "//other.invalid/:_authToken=x",
    ]
    (own_settings / ".npmrc").write_text("\r\n".join([*lines, "prefix=/x", "; registry=no"]), "utf-8-sig")
    assert registry_access().npmrc.split() == [lines[0], "//npm.invalid/:_authToken=reads"]


def test_an_environment_is_made_once_and_again_if_it_is_not_whole(own_settings, tmp_path, tree_of):
    install = 'echo >> "$DOWNLOADS/runs"; mkdir "$ENV"; touch "$ENV/a"; [ ! -f broken ] && touch "$ENV/b"'
    stack = Stack(name="sh", install=install, test="", test_files=(), test_pattern="", test_example="")
    environments, tree = (
        Environments(stack.recipe, find_sandbox(), Settings(), tmp_path / "trees"),
        tree_of({}),
    )

    def use(tree):
        with environments.set_up(tree) as checkout:
            assert checkout.run('test -f "$ENV/b" && ! touch "$ENV/c"').ok
            return checkout.installed

    def runs():
        return len((tmp_path / "cache/downloads/shared/runs").read_text())

    with pytest.raises(InstallError):
        use(tree_of({"broken": ""}))
    with ThreadPoolExecutor() as pool:
        (installed,) = set(pool.map(use, [tree] * 3))
    assert runs() == 2
    (installed / "b").unlink()
    use(tree)
    assert runs() == 3


BACKEND = """
import os, pathlib, zipfile

def build_wheel(folder, *_, **__):
    name = "old-1-py3-none-any.whl"
    contents = {str(path.relative_to("lib")): path.read_text() for path in pathlib.Path("lib").rglob("*.py")}
    contents["old/_built.py"] = f"CACHE = {os.environ['UV_CACHE_DIR']!r}"
    contents["old-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: old\\nVersion: 1\\n"
    contents["old-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    contents["old-1.dist-info/RECORD"] = "".join(f"{path},,\\n" for path in contents)
    with zipfile.ZipFile(f"{folder}/{name}", "w") as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
    return name
"""


@pytest.mark.heavy
def test_an_existing_projects_installed_copy_never_answers_for_the_tree(
    own_settings, environments_of, tree_of, monkeypatch
):
    wheel(own_settings / "wheels", "pytest", "1.0")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(own_settings / "wheels"))
    manifest = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project = {"pyproject.toml": manifest, "backend.py": BACKEND}
    environments = environments_of("python", existing=True)
    with environments.set_up(
        tree_of({**project, "lib/old/__init__.py": "VALUE = 1", "lib/gone.py": ""})
    ) as first:
        assert first.run("python -c 'import gone'").ok

    with environments.set_up(tree_of({**project, "lib/old/__init__.py": "VALUE = 2"})) as checkout:
        shown = "old.VALUE, importlib.metadata.version('old'), old._built.CACHE"
        value, version, cache = checkout.run(
            f'python -c "import old._built, importlib.metadata; print({shown})"'
        ).output.split()
        assert (checkout.installed, value, version) == (first.installed, "2", "1")
        assert "downloads/project-" in cache
        assert not checkout.run("python -c 'import gone'").ok
