"""Go modules and workspaces."""

import json
import os
import re
import shutil
import subprocess

import pytest

from hive.gates.static.declared import declared_tests, tagged_requirements
from hive.recipes.detection import detect
from hive.recipes.ecosystems.base import RawRun
from hive.recipes.ecosystems.go import ECOSYSTEM as GO
from hive.recipes.folders import Folder
from hive.recipes.recipe import Recipe
from hive.recipes.registries import is_outage, registry_access
from hive.recipes.stacks import built_in_stacks, choose_stack
from tests.support.repositories import repository
from tests.support.server import ModelServer
from tests.support.team import Team, asked, brief, build, files, git, hive, plan, task

MODULE = "module example.com/calc\n\ngo 1.21\n"
ADD = "package calc\n\nfunc Add(a, b int) int { return a + b }\n"
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs Go")


def go_tests(package="calc", **bodies):
    functions = (f"\nfunc {name}(t *testing.T) {{\n\t{body}\n}}\n" for name, body in bodies.items())
    return f'package {package}\n\nimport "testing"\n' + "".join(functions)


def expecting(call, value):
    return f'if got := {call}; got != {value} {{\n\t\tt.Fatal("got", got)\n\t}}'


def cases_of(tree, tmp_path, *events, succeeded=False):
    lines = [each if isinstance(each, str) else json.dumps(each) for each in ("/tree", *events)]
    (report := tmp_path / "report").write_text("\n".join(lines))
    return GO.read_report(RawRun(Folder(tree), GO.defaults, [report], "", succeeded, False))


def event(action, test="", output="", **fields):
    return {"Action": action, "Package": "example.com/calc", "Test": test, "Output": output, **fields}


def test_a_workspace_is_one_part_and_a_module_outside_it_another(tree_of):
    contents = {"go.work": "go 1.21\n\nuse (\n\t./api // the server\n\t./lib\n\t// ./old\n)\n"}
    for name in ("api", "lib", "old"):
        contents |= {f"{name}/go.mod": f"module {name}\n", f"{name}/a_test.go": go_tests(TestA="")}
    workspace, alone = (each[0] for each in detect(tree_of(contents)).candidates)
    assert workspace.test.endswith(" ./api/... ./lib/...")
    assert "GOWORK" not in workspace.environment
    assert (alone.folder, alone.environment["GOWORK"]) == ("old", "off")


def test_only_tags_that_every_test_command_has_are_used(tree_of):
    makefile = "test:\n\tgo test -tags 'unit,fast' ./...\nmore:\n\tgo test -tags=unit,docker ./...\n"
    tagged, plain = GO.detect(Folder(tree_of({"go.mod": MODULE, "Makefile": makefile})))
    assert tagged.environment["GOFLAGS"] == plain.environment["GOFLAGS"] + " -tags=unit"


def test_a_linter_guards_if_it_is_installed_and_is_named_if_not(tree_of, tmp_path, monkeypatch):
    folder = Folder(tree_of({"go.mod": MODULE, ".golangci.yml": ""}))
    assert "golangci-lint, which is not on PATH" in GO.detect(folder)[0].unguarded[0]
    (tmp_path / "golangci-lint").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    part = GO.detect(folder)[0]
    assert (part.unguarded, part.checks[-1].name) == ((), "golangci-lint")


def test_files_select_their_own_tests_and_never_another_modules(tree_of):
    contents = {"a_test.go": go_tests(TestA=""), "b_test.go": go_tests(TestB=""), "x/go.mod": "module x\n"}
    folder = Folder(tree_of(contents | {"go.mod": MODULE, "x/c_test.go": go_tests(TestC="")}))
    ((_, pattern, package),) = GO.selection(folder, ["a_test.go", "x/c_test.go"])
    assert (package, [name for name in ("TestA", "TestAB", "TestB") if re.search(pattern, name)]) == (
        ".",
        ["TestA"],
    )
    assert GO.selection(folder, ["a_test.go", "b_test.go"]) == [["."]]


def test_declared_tests_carry_their_requirements():
    text = go_tests(TestMain="", TestR1Adds="", Test_r2_x="", TestR3AndR4="", TestUser5="", Testify="")
    names = declared_tests("a_test.go", text, Recipe((GO.defaults,)))
    assert [tagged_requirements(name) for name in names] == [{1}, {2}, {3, 4}, set()]


def test_a_panic_fails_its_test_and_says_that_the_package_ended(tree_of, tmp_path):
    tree = tree_of({"go.mod": MODULE, "a_test.go": go_tests(TestA="", TestB="")})
    sub, top, panicked, crash = cases_of(
        tree,
        tmp_path,
        event("pass", "TestA/one/two"),
        event("pass", "TestA"),
        event("output", "TestB", "panic: nil map\n"),
        event("fail", "TestB"),
        event("fail"),
    )
    assert (sub.id, sub.file, sub.passed, top.passed) == (".::TestA[one/two]", "a_test.go", True, True)
    assert (panicked.failed, crash.is_load_error) == (True, True)
    assert "may not have run.\npanic: nil map" in crash.message


@pytest.mark.parametrize(
    "events",
    [
        ["# example.com/calc", "./a.go:3:1: undefined: x", "FAIL\texample.com/calc [build failed]"],
        [
            {"ImportPath": "calc.test", "Action": "build-output", "Output": "./a.go:3:1: undefined: x\n"},
            event("fail", FailedBuild="calc.test"),
        ],
        ["go: ./a.go:3:1: undefined: x"],
    ],
    ids=["before Go 1.24", "since", "no package at all"],
)
def test_what_does_not_compile_has_the_compilers_words(tree_of, tmp_path, events):
    (case,) = cases_of(tree_of({"go.mod": MODULE}), tmp_path, *events)
    assert case.is_load_error
    assert "undefined: x" in case.message


def test_the_users_proxy_is_passed_on_with_its_login_and_no_other(tmp_path, monkeypatch):
    (tmp_path / "env").write_text("GOPROXY=https://me:pw@go.corp.test,direct\nGOPRIVATE=a.test\nGOFLAGS=-x\n")
    (tmp_path / "netrc").write_text(
        "machine go.corp.test login a password b\nmachine bank.test login c password d\n"
    )
    monkeypatch.delenv("GOPROXY", raising=False)
    for name, value in {
        "GOENV": tmp_path / "env",
        "NETRC": tmp_path / "netrc",
        "GOPRIVATE": "b.test",
    }.items():
        monkeypatch.setenv(name, str(value))
    env = registry_access(trusted=False).env
    assert (env["GOPROXY"], env["GOPRIVATE"], env.get("GOFLAGS")) == (
        "https://go.corp.test,direct",
        "b.test",
        None,
    )
    assert GO.installer_files()[".netrc"] == "machine go.corp.test login a password b\n"


def test_a_missing_module_is_no_outage():
    assert is_outage(
        "go: a.test/b@v1.0.0: reading https://go.corp.test/a.test/b/@v/v1.0.0.mod: 503 Service Unavailable"
    )
    assert not is_outage(
        "go: a.test/b@v1.0.0: reading https://go.corp.test/a.test/b/@v/v1.0.0.mod: 404 Not Found"
    )
    # When the proxy does not have it, Go asks the host that the name begins with.
    assert not is_outage(
        'go: unrecognized import path "a.test/b": https fetch: Get "https://a.test/b?go-get=1": '
        "dial tcp: lookup a.test: no such host"
    )


@pytest.mark.parametrize(
    ("idea", "name"),
    [
        ("A word counter in Go.", "go"),
        ("A Go CLI for notes", "go"),
        ("todo list, golang", "go"),
        ("A wizard whose users can go back (go to any step)", "python"),
        ("An on-the-go app for a game of Go", "python"),
        ("A grep clone, written in Rust", "rust"),
        ("Estimate how fast pipes rust", "python"),
        ("A Java library for intervals", "java"),
        ("A JavaScript library for intervals", "javascript"),
        ("Count the lines of Java files", "python"),
    ],
)
def test_a_language_is_chosen_only_where_it_is_meant(tree_of, idea, name):
    assert choose_stack(built_in_stacks(), "", tree_of({}), idea).name == name


@pytest.mark.parametrize(("idea", "program"), [("in Go", "go"), ("in Rust", "cargo"), ("in Java", "mvn")])
def test_a_missing_toolchain_is_named_before_any_call(programs, tmp_path, monkeypatch, idea, program):
    shutil.copytree(programs, tmp_path / "bin", symlinks=True, ignore=shutil.ignore_patterns(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with ModelServer(Team()) as server:
        ran = build(server, f"Add two numbers, {idea}.")
    assert (ran.status, server.requests) == (4, [])
    assert re.search(rf"needs {program}\b.* on PATH", ran.output)


@pytest.mark.slow
@pytest.mark.toolchain
@needs_go
def test_a_workspaces_failures_stop_no_other_package(installs, tmp_path):
    contents = {
        "go.work": "go 1.21\n\nuse ./calc\nuse ./other\n",
        "calc/go.mod": MODULE,
        "calc/a_test.go": go_tests(
            TestFails="t.Fail()", TestSub='t.Run("x", func(*testing.T) {})', TestSkips="t.Skip()"
        ),
        "other/go.mod": "module other\n\ngo 1.21\n",
        "other/a_test.go": go_tests("other", TestPanics='panic("no")', TestNeverRuns=""),
    }
    ran = hive("recipe", repository(tmp_path / "project", contents), "--json", "--no-model")
    assert ran.status == 0, ran.output
    (part,) = ran.json["parts"]
    assert (part["listed"], part["passed"], part["skipped"], part["shows_red"]) == (5, 2, 1, True)
    assert sorted(part["failed"]) == ["calc::TestFails", "other (crash)", "other::TestPanics"]


@pytest.mark.slow
@pytest.mark.toolchain
@needs_go
def test_a_change_is_held_to_the_old_tests_and_vet_and_gets_its_dependency(installs, tmp_path):
    contents = {"go.mod": MODULE, "calc.go": ADD, "calc_test.go": go_tests(TestAdd=expecting("Add(2, 3)", 5))}
    project = repository(tmp_path / "project", contents)
    new = 'package calc\nimport "github.com/google/uuid"\nfunc Size() int {\nreturn len(uuid.Nil)\n}\n'
    planned = task(
        files=["calc.go", "size.go"], tests="size_test.go", packages=["github.com/google/uuid@v1.6.0"]
    )
    team = Team(
        architect=brief("Size() is an id's size"),
        planner=plan(planned),
        tester=files({"size_test.go": go_tests(TestR1Size=expecting("Size()", 16))}),
        coder=[
            files({"size.go": new, "calc.go": ADD.replace("a + b", "a - b")}),
            files({"size.go": new.replace("Nil)\n", "Nil)\nreturn 0\n"), "calc.go": ADD}),
            files({"size.go": new, "calc.go": ADD}),
        ],
    )
    with ModelServer(team) as server:
        ran = build(server, "Add Size().", "--in", project)

    assert ran.status == 0, ran.output
    assert "passed before now fails: .::TestAdd" in ran.reviews[0]["reason"]
    assert "go vet" in ran.reviews[1]["reason"]
    assert "unreachable code" in asked(server, "coder")[2].text
    assert git(project, "show", "hive/calc:go.mod").endswith("require github.com/google/uuid v1.6.0")
    assert "uuid v1.6.0 h1:" in git(project, "show", "hive/calc:go.sum")
    assert "\treturn len" in git(project, "show", "hive/calc:size.go")


@pytest.mark.slow
@pytest.mark.toolchain
@needs_go
def test_a_new_projects_readme_works(installs, tmp_path):
    program = (
        ADD.replace("calc\n", 'main\n\nimport "fmt"\n') + '\nfunc main() { fmt.Println("sum", Add(1, 2)) }\n'
    )
    team = Team(
        planner=plan(task(files=["main.go"], tests="main_test.go"), run={"command": "go run ."}),
        tester=files({"main_test.go": go_tests("main", TestR1Adds=expecting("Add(2, 3)", 5))}),
        coder=files({"main.go": program}),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add two numbers, in Go.\n$ ./calc\nsum 3\n")

    assert ran.status == 0, ran.output
    assert ran.json["requirements"][0]["tests"] == ["main_test.go::TestR1Adds"]
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ran.project / "README.md").read_text()))
    env = {"PATH": f"{os.environ['PATH']}:{os.defpath}", "HOME": str(tmp_path)}
    done = subprocess.run(["sh", "-ec", script], cwd=ran.project, env=env, capture_output=True, text=True)
    assert (done.returncode, "sum 3\nok" in done.stdout) == (0, True), done
    assert git(ran.project, "status", "--porcelain") == ""
