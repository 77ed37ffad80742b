"""Cargo packages and workspaces."""

import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest

from hive.recipes.detection import detect
from hive.recipes.ecosystems.base import RawRun
from hive.recipes.ecosystems.rust import ECOSYSTEM as RUST
from hive.recipes.folders import Folder
from hive.recipes.registries import is_outage, registry_access
from tests.support.repositories import repository
from tests.support.server import ModelServer
from tests.support.team import Team, asked, brief, build, files, git, hive, plan, task

ADD = "pub fn add(a: i64, b: i64) -> i64 {\n    a + b\n}\n"
UNIT = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n}\n"
needs_rust = pytest.mark.skipif(not shutil.which("cargo"), reason="needs Rust")


def package(name="calc", more="", edition="2021"):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "{edition}"\n{more}'


def workflow(*commands):
    steps = [{"run": command} for command in commands]
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"test": {"steps": steps}}})}


def cases_of(tree, tmp_path, output, *, succeeded=False):
    built = {
        "reason": "compiler-artifact",
        "target": {"src_path": "/tree/src/lib.rs"},
        "executable": "/t/calc-1",
    }
    (report := tmp_path / "report").write_text(f"/tree\n{json.dumps(built, separators=(',', ':'))}\n{output}")
    return RUST.read_report(RawRun(Folder(tree), RUST.defaults, [report], "", succeeded, False))


def test_members_by_pattern_or_by_path_are_covered_and_an_excluded_crate_is_not(tree_of):
    root = package(
        more='[dependencies]\nm = { path = "m" }\n[workspace]\nmembers = ["c/*"]\nexclude = ["c/out"]\n'
    )
    contents = {"Cargo.toml": root, "src/lib.rs": ""}
    for place in ("m", "c/in", "c/out"):
        contents |= {f"{place}/Cargo.toml": package(edition="2018"), f"{place}/src/lib.rs": ADD + UNIT}
    workspace, alone = (each[0] for each in detect(tree_of(contents)).candidates)
    assert (workspace.test.endswith("--workspace"), alone.folder) == (True, "c/out")
    editions = {
        path: [
            re.search(r"edition (\d+)", each.command)[1]
            for each in workspace.formatters
            if workspace.matches(each.files, path)
        ]
        for path in ("src/lib.rs", "m/src/lib.rs")
    }
    assert editions == {"src/lib.rs": ["2021"], "m/src/lib.rs": ["2018"]}


def test_features_and_lints_are_those_of_the_ci(tree_of):
    ci = workflow(
        "cargo test --features 'a b'",
        "cargo test --features ${{ matrix.features }}",
        "cargo +nightly test --all-features",
        "cargo test --target wasm32-wasip1 --features a,b,c",
        "cargo clippy --all-targets -- -D warnings --allow clippy::pedantic '$(rm x)'",
    )
    featured, plain = RUST.detect(Folder(tree_of({"Cargo.toml": package()} | ci)))
    assert featured.test == f"{plain.test} --features a,b"
    assert plain.checks[-1].command.endswith("--all-targets -- -Dwarnings -Aclippy::pedantic")
    assert [each.name for each in RUST.detect(Folder(tree_of({"Cargo.toml": package()})))[0].checks] == [
        "cargo build"
    ]


@needs_rust
def test_a_pinned_toolchain_is_used_or_named(tree_of, tmp_path, monkeypatch):
    (tmp_path / "toolchains/1.80.1-x86_64-unknown-linux-gnu").mkdir(parents=True)
    monkeypatch.setenv("RUSTUP_HOME", str(tmp_path))

    def pinning(channel):
        pin = f'[toolchain]\nchannel = "{channel}"\n'
        return RUST.detect(Folder(tree_of({"Cargo.toml": package(), "rust-toolchain.toml": pin})))[-1]

    assert (pinning("1.80").environment["RUSTUP_TOOLCHAIN"], pinning("1.80").unguarded) == ("1.80.1", ())
    assert "asks for Rust 1.8," in pinning("1.8").unguarded[0]


@pytest.mark.parametrize(
    ("file", "runs"),
    [
        ("tests/a.rs", ["--test a"]),
        ("tests/suite/part.rs", ["--test suite"]),
        ("tests/common/mod.rs", ["--test *"]),
        ("checks/odd.rs", ["--test renamed"]),
        ("src/lib.rs", ["--lib --bins"]),
        ("src/a/mod.rs", ["--lib --bins -- a::", "--doc -- src/a/mod.rs"]),
        ("fuzz/tests/a.rs", []),
    ],
)
def test_a_file_selects_its_targets(tree_of, file, runs):
    contents = {
        "Cargo.toml": package(more='[[test]]\nname = "renamed"\npath = "checks/odd.rs"\n'),
        "fuzz/Cargo.toml": package("fuzz"),
        "src/lib.rs": "",
        "src/a/mod.rs": "/// ```\n",
        "tests/suite/main.rs": "",
    }
    assert [" ".join(each) for each in RUST.selection(Folder(tree_of(contents)), [file])] == [
        f"-p calc {run}" for run in runs
    ]


def test_results_are_read_through_noise_and_examples_keep_their_names_when_lines_move(tree_of, tmp_path):
    output = """     Running unittests src/lib.rs (target/debug/deps/calc-1)
test a::tests::noisy ... a child's words
ok
test a::tests::panics - should panic ... ok
test later ... ignored, slow
test wrong ... words
FAILED

failures:

---- wrong stdout ----
test forged ... ok
left: 1

failures:
    wrong

test result: FAILED. 2 passed
error: test failed, to rerun pass `--lib`
   Doc-tests calc
test src/a.rs - a::f (line 20) - compile fail ... ok
test src/a.rs - a::f (line 9) ... ignored

test result: ok. 1 passed
"""
    cases = cases_of(tree_of({"src/lib.rs": "", "src/a.rs": ""}), tmp_path, output)
    assert [(case.name, case.file, case.passed, case.skipped) for case in cases] == [
        ("a::tests::noisy", "src/a.rs", True, False),
        ("a::tests::panics", "src/a.rs", True, False),
        ("later", "src/lib.rs", False, True),
        ("wrong", "src/lib.rs", False, False),
        ("a::f example[1]", "src/a.rs", False, True),
        ("a::f example[2]", "src/a.rs", True, False),
    ]
    assert "left: 1" in cases[3].message


def test_a_compile_error_is_told_without_the_warnings(tree_of, tmp_path):
    output = "warning: unused\n --> src/lib.rs:1:1\nerror[E0425]: cannot find `x`\n --> tests/a.rs:2:5\n"
    (case,) = cases_of(tree_of({}), tmp_path, output)
    assert (case.id, case.message) == ("::tests/a.rs", "error[E0425]: cannot find `x`\n --> tests/a.rs:2:5")


def test_the_users_mirror_is_passed_on_and_its_token_only_to_a_trusted_installer(tmp_path, monkeypatch):
    mirror = {"crates-io": {"replace-with": "my-corp"}}
    (tmp_path / "config.toml").write_text(
        '[source.crates-io]\nreplace-with = "my-corp"\n[registries.my-corp]\nindex = "sparse+https://corp.test/"\n'
        'token = "secret"\n[build]\nrustc-wrapper = "x"\n'
    )
    (tmp_path / "credentials.toml").write_text('[registry]\ntoken = "publishing"\n')
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    (text,) = RUST.installer_files().values()
    assert tomllib.loads(text) == {
        "source": mirror,
        "registries": {"my-corp": {"index": "sparse+https://corp.test/"}},
    }
    assert registry_access().env["CARGO_REGISTRIES_MY_CORP_TOKEN"] == "secret"
    assert "publishing" not in registry_access().env.values()
    assert "secret" not in registry_access(trusted=False).env.values()


def test_a_missing_crate_is_no_outage():
    assert is_outage(
        "failed to get successful HTTP response from `https://corp.test/config.json` (::1), got 503"
    )
    assert not is_outage("error: no matching package named `nothing` found")


@pytest.mark.slow
@pytest.mark.toolchain
@needs_rust
def test_a_workspace_runs_units_examples_and_features_past_a_crash(installs, tmp_path):
    contents = workflow("cargo test --all-features") | {
        "Cargo.toml": '[workspace]\nmembers = ["calc", "tool"]\nresolver = "2"\n',
        "calc/Cargo.toml": package(more="[features]\nmore = []\n"),
        "calc/src/lib.rs": "/// ```\n/// assert_eq!(calc::sum::add(1, 1), 2);\n/// ```\npub mod sum;\n",
        "calc/src/sum.rs": ADD + UNIT,
        "calc/tests/aborts.rs": "#[test]\nfn aborts() { std::process::abort() }\n",
        "calc/tests/more.rs": '#![cfg(feature = "more")]\n#[test]\nfn more() {}\n#[test]\nfn fails() { panic!() }\n',
        "tool/Cargo.toml": package("tool"),
        "tool/src/main.rs": "fn main() {}\n#[test]\n#[ignore]\nfn later() {}\n",
    }
    ran = hive("recipe", repository(tmp_path / "project", contents), "--json", "--no-model")
    assert ran.status == 0, ran.output
    (part,) = ran.json["parts"]
    assert (part["listed"], part["files"], part["passed"], part["skipped"], part["shows_red"]) == (
        6,
        5,
        3,
        1,
        True,
    )
    assert part["failed"][-2:] == ["calc/tests/aborts.rs (crash)", "calc/tests/more.rs::fails"]


@pytest.mark.slow
@pytest.mark.toolchain
@needs_rust
def test_a_change_is_held_to_the_old_tests_and_clippy_and_gets_its_dependency(installs, tmp_path):
    lock = 'version = 3\n\n[[package]]\nname = "calc"\nversion = "0.1.0"\n'
    untidy = "pub fn  untouched() {}\n"
    old = f"pub mod other;\n\n{ADD}"
    contents = {"Cargo.toml": package(), "Cargo.lock": lock, "src/lib.rs": old + UNIT, "src/other.rs": untidy}
    project = repository(tmp_path / "project", contents | workflow("cargo clippy -- -D warnings"))
    new = old + "\npub fn show(n: i64) -> String {\nitoa::Buffer::new().format(n).to_owned()\n}\n" + UNIT
    team = Team(
        architect=brief("show(n) gives its digits"),
        planner=plan(task(files=["src/lib.rs"], tests="tests/show.rs", packages=["itoa@1"])),
        tester=files(
            {"tests/show.rs": '#[test]\nfn r1_shows() {\n    assert_eq!(calc::show(12), "12");\n}\n'}
        ),
        coder=[
            files({"src/lib.rs": new.replace("a + b", "a - b")}),
            files({"src/lib.rs": new.replace("a + b", "return a + b;")}),
            files({"src/lib.rs": new}),
        ],
    )
    with ModelServer(team) as server:
        ran = build(server, "Add show(n).", "--in", project)

    assert ran.status == 0, ran.output
    assert "passed before now fails: src/lib.rs::tests::adds" in ran.reviews[0]["reason"]
    assert "clippy" in ran.reviews[1]["reason"]
    assert "unneeded `return`" in asked(server, "coder")[2].text
    changed = git(project, "diff", "--name-only", "main", "hive/calc").split()
    assert changed == ["Cargo.lock", "Cargo.toml", "src/lib.rs", "tests/show.rs"]
    assert 'name = "itoa"' in git(project, "show", "hive/calc:Cargo.lock")
    assert "    itoa::Buffer" in git(project, "show", "hive/calc:src/lib.rs")


@pytest.mark.slow
@pytest.mark.toolchain
@needs_rust
def test_a_new_projects_readme_works(installs, tmp_path):
    program = 'fn main() {\n    println!("sum {}", calc::add(1, 2));\n}\n'
    team = Team(
        planner=plan(
            task(files=["src/lib.rs", "src/main.rs"], tests="tests/calc.rs"), run={"command": "cargo run -q"}
        ),
        tester=files({"tests/calc.rs": "#[test]\nfn r1_adds() {\n    assert_eq!(calc::add(2, 3), 5);\n}\n"}),
        coder=files({"src/lib.rs": ADD, "src/main.rs": program}),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add two numbers, in Rust.\n$ ./target/debug/calc\nsum 3\n")

    assert ran.status == 0, ran.output
    assert ran.json["requirements"][0]["tests"] == ["tests/calc.rs::r1_adds"]
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ran.project / "README.md").read_text()))
    env = {"PATH": f"{os.environ['PATH']}:{os.defpath}", "HOME": str(tmp_path), **RUST.host_variables()}
    done = subprocess.run(["sh", "-ec", script], cwd=ran.project, env=env, capture_output=True, text=True)
    assert (done.returncode, "sum 3" in done.stdout, "r1_adds ... ok" in done.stdout) == (0, True, True), done
    assert git(ran.project, "status", "--porcelain") == ""
