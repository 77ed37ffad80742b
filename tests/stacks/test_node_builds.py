"""Whole builds with the real Node, npm and registry."""

import json
import shutil
import subprocess

import pytest

from tests.support.server import ModelServer
from tests.support.team import Team, asked, brief, build, files, git, plan, task

pytestmark = [
    pytest.mark.skipif(not shutil.which("npm"), reason="needs Node"),
    pytest.mark.usefixtures("installs"),
]

ADD = "export function add(a: number, b: number): number {\n  return a + b;\n}\n"
CLI = """#!/usr/bin/env node
import { add } from "./calc.ts";

console.log(add(Number(process.argv[2]), Number(process.argv[3])));
"""
TEST = """import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { describe, it } from "node:test";
import { add } from "../src/calc.ts";

describe("add", () => {
  it("r1 gives the \\"sum\\"", () => assert.equal(add(2, 3), 5));
  it("r1 runs as a program", () => {
    const ran = spawnSync(process.execPath, ["--import", "tsx", "src/cli.ts", "1", "2"], { encoding: "utf8" });
    assert.equal(ran.stdout, "3\\n");
  });
});
"""


@pytest.mark.slow
def test_a_typescript_project_is_type_checked_and_its_readme_works():
    team = Team(
        architect=brief(kind="cli"),
        planner=plan(
            task(files=["src/calc.ts", "src/cli.ts"], tests="tests/calc.test.ts"),
            run={"command": "node dist/cli.js 1 2"},
        ),
        tester=files({"tests/calc.test.ts": TEST}),
        coder=[
            files({"src/calc.ts": ADD.replace("): number", "): string"), "src/cli.ts": CLI}),
            files({"src/calc.ts": ADD}),
        ],
    )
    with ModelServer(team) as server:
        ran = build(server, "A TypeScript CLI that adds.\n$ npx tsx src/cli.ts 2 2\n4\n")

    assert ran.status == 0, ran.output
    assert "src/calc.ts(2,3): error TS2322" in str(asked(server, "coder")[1].body)
    assert ran.json["tests_passed"] == 2
    commands = " && ".join([*ran.json["install"], *ran.json["run"], *ran.json["test"]])
    used = subprocess.run(commands, shell=True, cwd=ran.project, capture_output=True, text=True)
    assert used.returncode == 0, used.stdout + used.stderr
    assert "\n3\n" in used.stdout


@pytest.mark.slow
def test_thorough_covers_typescript_and_a_named_command_runs(stacks):
    manifest = json.loads(stacks["node"].scaffold["package.json"].replace("{name}", "calc"))
    manifest |= {"bin": {"calc": "dist/cli.js"}}
    unused = "export function half(n: number): number {\n  return n / 2;\n}\n"
    team = Team(
        planner=plan(
            task(files=["src/calc.ts", "src/cli.ts"], tests="tests/calc.test.ts", packages=["ms@^2.1.3"])
        ),
        tester=files({"tests/calc.test.ts": TEST}),
        coder=files(
            {"src/calc.ts": ADD + unused, "src/cli.ts": CLI, "package.json": json.dumps(manifest) + "\n"}
        ),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add, in TypeScript.\n$ calc 2 2\n4\n", "--thorough")

    assert ran.status == 0, ran.output
    assert json.loads((ran.project / "package.json").read_text())["dependencies"] == {"ms": "^2.1.3"}
    strength = ran.json["strength"]
    assert strength["uncovered"] == {"src/calc.ts": [5, 6]}
    assert (strength["before"], len(strength["notes"])) == (None, 1)
    assert "no mutator" in strength["notes"][0]


@pytest.mark.slow
def test_a_repository_that_has_typescript_but_no_tsx_is_changed(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "package.json").write_text('{"type": "module", "devDependencies": {"typescript": "^5.9.0"}}')
    (project / "old.test.ts").write_text('import test from "node:test";\ntest("old", (): void => {});\n')
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(project, *command)
    team = Team(
        planner=plan(task(files=["src/calc.ts", "src/cli.ts"], tests="tests/calc.test.ts")),
        tester=files({"tests/calc.test.ts": TEST}),
        coder=files({"src/calc.ts": ADD, "src/cli.ts": CLI}),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add two numbers.", "--in", project)

    assert (ran.status, ran.json["tests_passed"]) == (0, 3), ran.output
    changed = git(project, "diff", "--name-only", "HEAD", ran.json["branch"]).split()
    assert changed == ["src/calc.ts", "src/cli.ts", "tests/calc.test.ts"]
