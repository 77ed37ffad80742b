import os
import shutil
import sys
from pathlib import Path

import pytest

from hive.workspace.sandbox import Policy, toolchain_paths
from tests.support.sandboxes import CONFINED, sandbox_named

REAL_PATH = os.environ["PATH"]
SOURCES = {
    "main.go": 'package main\nimport "fmt"\nfunc main() { fmt.Println("ran") }\n',
    "Main.java": """class Main { public static void main(String[] words) throws Exception {
        var trust = javax.net.ssl.TrustManagerFactory.getInstance("PKIX");
        trust.init((java.security.KeyStore) null);
        var manager = (javax.net.ssl.X509TrustManager) trust.getTrustManagers()[0];
        if (manager.getAcceptedIssuers().length > 0) System.out.println("ran");
    } }""",
    "pom.xml": """<project><modelVersion>4.0.0</modelVersion>
        <groupId>a</groupId><artifactId>b</artifactId><version>1</version></project>""",
    "main.c": '#include <stdio.h>\nint main(void) { puts("ran"); }\n',
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    return tmp_path / "home"


def make(path, text="#!/bin/sh\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def covers(program, file):
    return any(file.resolve().is_relative_to(path.resolve()) for path in toolchain_paths(str(program)))


def test_rustup_comes_without_cargos_credentials(home):
    cargo = link(home / ".cargo/bin/cargo", make(home / ".cargo/bin/rustup"))
    assert covers(cargo, make(home / ".rustup/toolchains/stable/bin/rustc"))
    assert not covers(cargo, make(home / ".cargo/credentials.toml"))


def test_a_program_in_the_home_does_not_open_the_home(home):
    key = make(home / ".ssh/id")
    for program in (make(home / "tool"), make(home / "bin/tool"), make(home / ".local/bin/tool")):
        assert covers(program, program)
        assert not covers(program, key)
        assert not covers(program, make(home / ".local/share/keyrings/login"))


def test_a_pyenv_shim_brings_the_versions(home):
    assert covers(make(home / ".pyenv/shims/python"), make(home / ".pyenv/versions/3.12/lib/os.py"))


def test_an_npm_script_brings_its_packages_and_its_node(home, monkeypatch):
    node = make(home / ".nvm/versions/node/v22/bin/node")
    monkeypatch.setenv("PATH", str(node.parent))
    script = make(home / "global/node_modules/tool/cli.js", "#!/usr/bin/env -S node --flag\n")
    tool = link(home / "links/tool", script)
    assert covers(tool, node)
    assert covers(tool, make(home / "global/node_modules/dependency/index.js"))


def test_a_package_cannot_point_its_venv_at_something_private(home):
    key = make(home / ".ssh/id")
    make(home / "venv/pyvenv.cfg", f"home = {key.parent}\n")
    link(home / "venv/lib", key.parent)
    assert not covers(make(home / "venv/bin/python"), key)


def test_a_missing_program_adds_nothing():
    assert toolchain_paths("no-such-program", "/no/such/program") == ()


@pytest.mark.parametrize("name", CONFINED)
def test_a_tool_installed_by_uv_runs_through_all_of_its_links(name, home):
    pythons = home / ".local/share/uv/python"
    link(pythons / "cpython-3", Path(sys.base_prefix))
    base = pythons / "cpython-3/bin" / Path(sys.executable).resolve().name
    venv = home / ".local/share/uv/tools/tool"
    make(venv / "pyvenv.cfg", f"home = {base.parent}\n")
    script = make(venv / "bin/tool", f"#!{link(venv / 'bin/python', base)}\nimport sys; print(sys.prefix)\n")
    tool = link(home / ".local/bin/tool", script)
    policy = Policy(readable=toolchain_paths(str(tool)))
    assert sandbox_named(name).run([tool], cwd=home, env={}, policy=policy).output == f"{venv}\n"


@pytest.mark.slow
@pytest.mark.toolchain
@pytest.mark.parametrize("name", CONFINED)
def test_the_real_cargo_builds_and_tests(name, tmp_path):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    env = {"PATH": f"{os.environ['PATH']}:/usr/bin", "RUSTUP_HOME": rustup}
    env |= dict.fromkeys(["HOME", "TMPDIR"], str(tmp_path))
    policy = Policy(writable=(tmp_path,), readable=toolchain_paths("cargo", "cc"))
    argv = ["sh", "-c", "cargo new -q --lib demo && cd demo && cargo test"]
    finished = sandbox_named(name).run(argv, cwd=tmp_path, env=env, policy=policy)
    assert "1 passed" in finished.stdout, finished.output


@pytest.mark.slow
@pytest.mark.toolchain
@pytest.mark.parametrize("name", CONFINED)
@pytest.mark.parametrize(
    ("programs", "script"),
    [
        (["go"], "go run main.go"),
        (["java", "javac"], "javac Main.java && java Main"),
        (["mvn", "java"], "mvn -q -o -Dmaven.repo.local=repository validate >&2 && echo ran"),
        (["cc", "ld"], "cc main.c -o main && ./main"),
    ],
    ids=["go", "java", "maven", "c"],
)
def test_a_real_toolchain_runs_under_the_memory_limit(name, programs, script, tmp_path):
    found = [
        shutil.which(each, path=REAL_PATH) or pytest.skip(f"{each} is not installed") for each in programs
    ]
    for file, text in SOURCES.items():
        (tmp_path / file).write_text(text)
    env = {"PATH": ":".join([*(str(Path(each).parent) for each in found), "/usr/bin", "/bin"])}
    env |= dict.fromkeys(["HOME", "TMPDIR"], str(tmp_path))
    policy = Policy(writable=(tmp_path,), readable=toolchain_paths(*found), memory_mb=1024, seconds=600)
    finished = sandbox_named(name).run(["sh", "-c", script], cwd=tmp_path, env=env, policy=policy)
    assert finished.stdout == "ran\n", finished.output
