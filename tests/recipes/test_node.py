"""JavaScript and TypeScript repositories: what is detected, and what the real tools make of it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from hive.recipes.detection import detect
from hive.recipes.ecosystems import ecosystem
from hive.recipes.ecosystems.node import versions
from hive.recipes.ecosystems.node.reports import source_of, tap_cases
from hive.recipes.folders import Folder
from hive.settings.paths import cache_dir
from tests.support.repositories import repository
from tests.support.server import ModelServer
from tests.support.team import Team, asked, brief, build, files, git, hive, plan, task

NODE = ecosystem("node")
A_TEST = 'it("adds", () => {});\n'


def package(scripts=None, dev=None, **fields):
    return json.dumps(
        {"name": "app", "scripts": scripts or {}, "devDependencies": dev or {}, **fields}, indent=2
    )


@pytest.fixture
def candidates(tree_of, monkeypatch):
    monkeypatch.setattr(versions, "machine_node", lambda: (20, 19, 0))

    def of(scripts=None, more=None, **fields):
        contents = {"package.json": package(scripts, **fields), "test/a.test.js": A_TEST, **(more or {})}
        return NODE.detect(
            Folder(tree_of({path: text for path, text in contents.items() if text is not None}))
        )

    return of


@pytest.fixture
def part(candidates):
    return lambda *arguments, **fields: candidates(*arguments, **fields)[0]


@pytest.mark.parametrize(
    ("more", "field", "tools", "install"),
    [
        ({"package-lock.json": "{}"}, "", (), "npm ci"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "", ("npm:pnpm@8",), "--frozen-lockfile"),
        (
            {"pnpm-lock.yaml": "", "package-lock.json": ""},
            "pnpm@9.1.0+sha512.ab",
            ("npm:pnpm@9.1.0",),
            "pnpm",
        ),
        ({"pnpm-lock.yaml": ""}, "pnpm@11.3.0", ("npm:node@22", "npm:pnpm@11.3.0"), "--frozen-lockfile"),
        ({"yarn.lock": "# yarn lockfile v1"}, "", ("npm:yarn@1",), "--frozen-lockfile"),
        ({"yarn.lock": "__metadata:\n  version: 8\n"}, "", ("npm:@yarnpkg/cli-dist@4",), "--immutable"),
        ({"bun.lock": "{}"}, "", ("npm:bun@1",), "--frozen-lockfile"),
        ({}, "pnpm@https://example.invalid/x.tgz; id", ("npm:pnpm@9",), "--no-lockfile"),
        ({}, "", (), "--no-package-lock"),
    ],
)
def test_the_lock_file_and_the_manifest_choose_the_manager(part, more, field, tools, install):
    found = part({"test": "mocha"}, more, packageManager=field)
    assert found.tools == tools
    assert install in found.setup[0]


@pytest.mark.parametrize(
    ("more", "engines", "tools"),
    [
        ({}, ">= 18", ()),
        ({}, "^18.19 || >=20.5", ()),
        ({}, ">=22.12.0", ("npm:node@22",)),
        ({}, "^20.20.0", ("npm:node@20",)),
        ({}, "14 - 16", ("npm:node@16", "npm:npm@9")),
        ({".nvmrc": "v20.11.0\n"}, "", ()),
        ({".nvmrc": "lts/jod\n"}, "", ("npm:node@22",)),
        ({".tool-versions": "nodejs 24.7.0\n"}, ">=16", ("npm:node@24",)),
        ({".github/workflows/ci.yml": "        node-version: [22.x, 24.x]\n"}, "", ("npm:node@22",)),
        ({".github/workflows/ci.yml": "  node:\n    - 20\n    - 22\n"}, "", ()),
    ],
)
def test_another_node_is_brought_only_where_the_machines_does_not_fit(part, more, engines, tools):
    assert part({"test": "mocha"}, more, engines={"node": engines}).tools == tools


@pytest.mark.parametrize(
    ("scripts", "start"),
    [
        (
            {"test": "NODE_OPTIONS=--experimental-vm-modules jest --watch"},
            "NODE_OPTIONS=--experimental-vm-modules jest --ci",
        ),
        (
            {"test": "node --expose-gc node_modules/jest/bin/jest.js -i"},
            "node --expose-gc node_modules/jest/bin/jest.js -i",
        ),
        (
            {"test": "node --expose-gc ./node_modules/vitest/dist/cli.js --run"},
            "node --expose-gc ./node_modules/vitest/dist/cli.js",
        ),
        (
            {"test": "cross-env TZ=UTC npm run unit -- -c j.js", "unit": "jest --bail 1"},
            "TZ=UTC jest -c j.js --ci",
        ),
        (
            {"test": "run-s lint test:*", "lint": "xo", "test:a": "c8 -r lcov mocha -b 'test/**/*.js'"},
            "mocha 'test/**/*.js' --rep",
        ),
        ({"test": "nyc --require esm mocha -R dot | tee log"}, "mocha --require esm --reporter"),
        (
            {"test": 'pnpm run "/^test:/"', "test:x": "pnpm vitest --coverage", "test:y": "tsc"},
            "vitest run --coverage.enabled=false",
        ),
        ({"test": "jest test/zone && TZ=UTC jest --coverage"}, "TZ=UTC jest --ci"),
        ({"test": "node --import tsx --test test/*.test.js"}, "node --import tsx --test "),
        ({"test": "jest --projects a b --reporters x y"}, "jest --projects a b --ci"),
        ({"test": "node tools/wrap.js mocha --exit"}, "node tools/wrap.js mocha --exit --reporter"),
        ({"test": "react-scripts test --env=jsdom"}, "react-scripts test --env=jsdom --ci"),
        ({"test": "playwright test", "test:unit": "vitest"}, "vitest run"),
    ],
)
def test_the_test_script_is_followed_to_its_runner(part, scripts, start):
    assert part(scripts).test.startswith(start)


def test_chosen_files_take_the_place_of_the_scripts_own(part):
    found = part({"test": "vitest run --globals src --config unit.ts"})
    assert found.test.startswith("vitest run src --globals --config unit.ts ")
    assert found.test_some.startswith('vitest run "$@" --globals --config unit.ts ')


@pytest.mark.parametrize("script", ["uvu test", "npm test", "if true; then jest; fi", "mocha' \"unclosed"])
def test_a_script_that_is_not_understood_guards_by_its_exit_status(candidates, script):
    assert any(each.is_weak and each.test == "npm run test" for each in candidates({"test": script}))


@pytest.mark.parametrize(
    "manifest", ["", "[]", '{"scripts": 1, "workspaces": {"packages": [2, "!", "["]}, "engines": []}']
)
def test_a_broken_manifest_still_gets_a_runner(part, manifest):
    assert "--test " in part(more={"package.json": manifest}).test


def test_what_comes_before_the_runner_builds_and_what_lints_is_a_check(part):
    scripts = {
        "pretest": "npm run build && eslint .",
        "build": "babel src -d lib",
        "test": "mocha && karma start",
    }
    found = part(scripts)
    assert (found.build, [check.command for check in found.checks]) == (
        "npm run build",
        ["npm run build", "eslint ."],
    )
    assert "karma start" in found.unguarded[0]


def test_tests_that_import_a_build_have_it_made_each_time(candidates):
    scripts = {"build": "tsup", "test": "vitest"}
    assert [each.build for each in candidates(scripts)[:2]] == ["", "npm run build"]
    assert candidates(scripts, {"test/a.test.js": 'import "../dist/index.js";'})[0].build == "npm run build"


def test_checks_neither_rewrite_nor_repeat(part):
    scripts = {
        "lint": "run-p lint:*",
        "lint:js": "eslint . --fix",
        "lint:types": "tsc --noEmit",
        "typecheck": "tsc --noEmit --watch",
        "lint-fix": "standard --fix",
        "format": "prettier --write src",
        "build": "vite build",
    }
    assert sorted(check.command for check in part(scripts).checks) == [
        "eslint .",
        "npm run build",
        "npm run lint:types",
    ]


def test_prettier_gets_only_the_files_that_the_project_gives_it(part):
    found = part({"docs": 'prettier --write "docs/**/*.{md,mdx}"'}, dev={"prettier": "3"})
    assert found.formatters[0].files == ("/docs/**/*.md", "/docs/**/*.mdx")
    assert not part(dev={"prettier": "3"}).formatters


def test_a_loosened_check_is_a_change_of_settings():
    before = NODE.check_settings("package.json", package({"lint": "eslint ."}))
    assert before == NODE.check_settings("package.json", package({"lint": "eslint .", "start": "node ."}))
    assert before != NODE.check_settings("package.json", package({"lint": "eslint . || true"}))


def test_test_files_are_known_by_the_projects_own_naming(part):
    more = {
        "test/a.test.js": None,
        "spec/router.js": A_TEST,
        "spec/support/env.js": "",
        "lib/run-test.js": "",
    }
    found = part({"test": "mocha spec"}, more)
    assert found.matching(found.test_files, [*list(more)[1:], "spec/new.js"]) == [
        "spec/router.js",
        "spec/new.js",
    ]
    assert (found.test_example, found.test_folders) == ("spec/{name}.js", ("spec",))


def test_a_front_end_with_only_browser_tests_is_still_built_and_linted(tree_of):
    scripts = {"test": "playwright test", "build": "vite build", "lint": "biome check --write ."}
    contents = {
        "pyproject.toml": "[project]\nname = 'a'\n",
        "tests/test_a.py": "def test_a(): pass\n",
        "package.json": package(
            {"lint": "npm run lint -w web", "test": "npm test -w web"}, workspaces=["web"]
        ),
        "web/package.json": package(scripts, {"@playwright/test": "1"}, name="web"),
        "web/src/main.ts": "",
        "web/tests/login.spec.ts": 'import { test } from "@playwright/test";\n',
    }
    _, (front, *_) = detect(tree_of(contents)).candidates
    assert not front.has_tests(contents)
    assert [check.command.rpartition("&& ")[2] for check in front.checks] == [
        "npm run build)",
        "biome check .)",
    ]
    assert front.unguarded == (
        "Tests that need a browser are not run: web/tests/login.spec.ts (1 such files in all).",
    )


def test_a_plan_names_only_published_packages():
    entries = [
        "zod",
        "@types/ms@^2.1",
        "ms@>=2 <3",
        "-g",
        "a/b",
        "x@file:..",
        "x@..",
        "x.tgz",
        "x@npm:y",
        "git+ssh://a",
    ]
    assert list(filter(NODE.is_package, entries)) == entries[:3]
    assert list(filter(NODE.is_dev_package, ["zod", "@types/ms@2", "sinon@^17", "vitepress"])) == [
        "@types/ms@2",
        "sinon@^17",
    ]


def test_tap_gives_a_case_for_each_test():
    tape = "# adds\nok 1 equal\nnot ok 2 deep\n  ---\n  actual: 3\nok 3 equal\n# subs\nok 4 x\n\n1..4\n# ok\n"
    cases = tap_cases(tape, "tape")
    assert [(case.name, case.passed) for case in cases] == [("adds", False), ("subs", True)]
    assert "actual: 3" in cases[0].message
    with pytest.raises(ValueError, match="did not end") as died:
        tap_cases(tape.partition("1..4")[0], "tape")
    assert [(case.name, case.failed) for case in died.value.cases] == [("adds", True), ("subs", True)]
    assert tap_cases("not ok 1 - Uncaught exception in test.js\n1..1\n", "ava")[0].is_load_error


def test_a_compiled_test_is_traced_to_its_source():
    assert source_of("dist/b/x.test.js", ["src/a/x.test.ts", "src/b/x.test.ts"]) == "src/b/x.test.ts"


def real(test):
    for mark in (
        pytest.mark.slow,
        pytest.mark.toolchain,
        pytest.mark.usefixtures("installs"),
        pytest.mark.skipif(not shutil.which("npm"), reason="needs Node"),
    ):
        test = mark(test)
    return test


def surveyed(folder, contents):
    return hive("recipe", repository(folder, contents), "--json", "--no-model")


def suite(opening, check="if (a !== b) throw new Error('unequal');"):
    """One test that passes, one that fails and one that is skipped."""
    return f"""{opening}
const same = (a, b) => {{ {check} }};
describe("sums", () => {{
  it("adds", () => same(1 + 1, 2));
  it("is wrong", () => same(1 + 1, 3));
  it.skip("waits", () => {{}});
}});
"""


RUNNERS = {
    "node": ({"test": "node --test test/*.js"}, {}, 'import { describe, it } from "node:test";'),
    "mocha": ({"test": "mocha --bail --parallel test/"}, {"mocha": "^11"}, ""),
    "jest": ({"test": "NODE_OPTIONS=--experimental-vm-modules jest"}, {"jest": "^29"}, 'import "node:fs";'),
    "vitest": ({"test": "vitest --watch"}, {"vitest": "^3"}, 'import { describe, it } from "vitest";'),
}


@real
def test_each_member_runs_by_its_own_runner_and_lists_what_it_runs(tmp_path):
    contents = {"package.json": package({"test": "npm test --workspaces"}, workspaces=["packages/*"])}
    for name, (scripts, dev, opening) in RUNNERS.items():
        contents[f"packages/{name}/package.json"] = package(scripts, dev, name=f"on-{name}", type="module")
        contents[f"packages/{name}/test/sums.test.js"] = suite(opening)
    ran = surveyed(tmp_path / "project", contents)

    assert ran.status == 0, ran.output
    (found,) = ran.json["parts"]
    assert (found["listed"], found["files"], found["passed"], found["skipped"]) == (12, 4, 4, 4)
    assert sorted(found["failed"]) == sorted(
        f"packages/{name}/test/sums.test.js::sums > is wrong" for name in RUNNERS
    )
    proofs = (cache_dir() / "environments").glob("recipe-*/proved.json")
    (cached,) = (path for path in proofs if "packages/jest" in path.read_text())
    listed = json.loads(cached.read_text())["proof"]["parts"][0]["listed"]
    assert set(found["failed"]) < {test for tests in listed.values() for test in tests}


@real
def test_a_test_file_that_does_not_load_is_named(tmp_path):
    contents = {"package.json": package({"test": "mocha"}, {"mocha": "^11"}), "test/a.js": suite("")}
    ran = surveyed(tmp_path / "project", contents | {"test/b.js": suite('require("not-installed");')})
    assert ran.status == 4
    assert "test/b.js does not load" in ran.output
    assert "Cannot find module 'not-installed'" in ran.output


@real
def test_ava_reports_each_test(tmp_path):
    test = 'import test from "ava";\ntest("adds", (t) => t.is(2, 2));\ntest("is wrong", (t) => t.is(2, 3));\n'
    ran = surveyed(
        tmp_path / "project",
        {"package.json": package({"test": "ava"}, {"ava": "^6"}, type="module"), "test.js": test},
    )
    (found,) = ran.json["parts"]
    assert (found["shows_red"], found["passed"], found["failed"]) == (True, 1, ["ava::is wrong"])


CALC = "exports.add = (a, b) => a + b;\n"
MOCHA_TEST = """const assert = require("assert");
const calc = require("../calc");

it("{title}", () => assert.strictEqual(calc.{call}, {result}));
"""


def locked(folder, contents, tool, arguments):
    """A repository with the lock file that the real manager writes."""
    repository(folder, contents | {".gitignore": "node_modules/\n.yarn/\n.pnp.*\n"})
    manage(folder, tool, arguments)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Lock")
    return folder


def manage(folder, tool, arguments):
    command = f"npm exec --yes --package={tool} -- {arguments}"
    # Their caches stay out of the user's home, and the user's registry is still used.
    settings = os.environ.get("NPM_CONFIG_USERCONFIG", str(Path.home() / ".npmrc"))
    env = os.environ | {"HOME": str(folder.parent), "NPM_CONFIG_USERCONFIG": settings}
    done = subprocess.run(command.split(), cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@real
def test_new_packages_go_into_a_pnpm_member_and_its_lock_file(tmp_path):
    contents = {
        "package.json": package({"test": "pnpm -r test"}, private=True),
        "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
        "packages/calc/package.json": package({"test": "mocha"}, {"mocha": "^11"}, name="calc"),
        "packages/calc/calc.js": CALC,
        "packages/calc/test/add.js": MOCHA_TEST.format(title="adds", call="add(1, 2)", result=3),
    }
    project = locked(tmp_path / "project", contents, "pnpm@9", "pnpm install --lockfile-only")
    code, tests = "packages/calc/calc.js", "packages/calc/test/seconds.js"
    seconds = 'exports.seconds = (text) => require("ms")(text) / 1000;\n'
    team = Team(
        architect=brief("seconds(text) reads a duration"),
        planner=plan(task(files=[code], tests=tests, packages=["ms@^2.1.3", "sinon@^19"])),
        tester=files({tests: MOCHA_TEST.format(title="r1 reads minutes", call='seconds("2m")', result=120)}),
        coder=[files({code: CALC.replace("+", "-") + seconds}), files({code: CALC + seconds})],
    )
    with ModelServer(team) as server:
        ran = build(server, "Add seconds(text).", "--in", project)

    assert ran.status == 0, ran.output
    assert "packages/calc/test/add.js::adds" in str(asked(server, "coder")[1].body)
    assert "sinon" in str(asked(server, "reviewer")[0].body)
    git(project, "checkout", "-q", ran.json["branch"])
    manifest = json.loads((project / "packages/calc/package.json").read_text())
    assert (list(manifest["dependencies"]), list(manifest["devDependencies"])) == (["ms"], ["mocha", "sinon"])
    manage(project, "pnpm@9", "pnpm install --frozen-lockfile")


@real
@pytest.mark.parametrize(
    ("tool", "install", "frozen"),
    [
        ("npm@10", "npm install", "npm ci"),
        ("yarn@1", "yarn install", "yarn install --frozen-lockfile"),
        ("@yarnpkg/cli-dist@4", "yarn install --no-immutable", "yarn install --immutable"),
        ("bun@1", "bun install", "bun install --frozen-lockfile"),
    ],
)
def test_each_manager_installs_and_locks_a_new_package(tmp_path, monkeypatch, tool, install, frozen):
    registry = subprocess.run(
        ["npm", "config", "get", "registry"], capture_output=True, text=True, check=True
    )
    monkeypatch.setenv("YARN_NPM_REGISTRY_SERVER", registry.stdout.strip())
    contents = {
        "package.json": package({"test": "node --test", "lint": "node --check calc.js"}, {"isarray": "2.0.5"})
    }
    project = locked(tmp_path / "project", contents | {"calc.js": CALC}, tool, install)
    test = 'const { it } = require("node:test");\n' + MOCHA_TEST.format(
        title="r1 reads", call='ms("2s")', result=2000
    )
    team = Team(
        planner=plan(task(files=["calc.js"], tests="tests/ms.test.js", packages=["ms@^2.1.3"])),
        tester=files({"tests/ms.test.js": test}),
        coder=files({"calc.js": CALC + 'exports.ms = (text) => require("ms")(text);\n'}),
    )
    with ModelServer(team) as server:
        ran = build(server, "Add ms(text).", "--in", project)

    assert ran.status == 0, ran.output
    assert "cannot be run" not in ran.output
    changed = git(project, "diff", "--name-only", "main", ran.json["branch"]).split()
    assert len([path for path in changed if "lock" in path]) == 1
    git(project, "checkout", "-q", ran.json["branch"])
    manage(project, tool, frozen)


@real
def test_a_vite_project_without_tests_gets_a_runner_and_must_still_build(tmp_path):
    options = {"noUnusedParameters": True, "noEmit": True, "skipLibCheck": True, "types": []}
    contents = {
        "package.json": package(
            {"build": "tsc -b && vite build"}, {"typescript": "^5.9", "vite": "^7"}, type="module"
        ),
        "tsconfig.json": json.dumps({"files": [], "references": [{"path": "./tsconfig.app.json"}]}),
        "tsconfig.app.json": json.dumps({"compilerOptions": options, "include": ["src"]}),
        "index.html": '<script type="module" src="/src/main.ts"></script>\n',
        "src/main.ts": 'document.title = "Numbers";\n',
    }
    project = repository(tmp_path / "project", contents)
    test = """import { expect, test } from "vitest";
import { double } from "../src/double.ts";

test("r1 doubles", () => expect(double(2)).toBe(4));
"""
    double = "export const double = (n: number) => 2 * n;\n"
    team = Team(
        architect=brief("double(n) doubles"),
        planner=plan(task(files=["src/double.ts"], tests="tests/double.test.ts")),
        tester=files({"tests/double.test.ts": test}),
        coder=[
            files({"src/double.ts": double.replace("number", "number, unused = 0")}),
            files({"src/double.ts": double}),
        ],
    )
    with ModelServer(team) as server:
        ran = build(server, "Add double(n).", "--in", project)

    assert ran.status == 0, ran.output
    assert "TS6133" in str(asked(server, "coder")[1].body)
    assert "package-lock.json" not in git(project, "ls-tree", "--name-only", ran.json["branch"])
