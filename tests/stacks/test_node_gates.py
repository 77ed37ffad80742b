"""What the gates make of the real runners' reports."""

import json
import shutil

import pytest

from hive.gates.static.declared import declared_tests
from hive.recipes.runner import run_tests

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")

PATH = "tests/a.test.js"
HEAD = 'import assert from "node:assert/strict";\nimport { before, describe, it, test } from "node:test";\n'
TRICKY = r"""
describe("outer", () => {
  it("twice", () => {});
  it('says "<hi>" & it\'s a[0] at 0xdeadbeef', () => {});
  describe("inner", () => { it("twice", () => assert.equal(1, 2)); });
  it("optioned", { skip: true }, () => {});
  it("owed", { todo: true }, () => {});
  it.skip("skipped", () => {});
  it.only("alone", () => {});
  for (const n of [1]) it(`case ${n}`, () => {});
});
test("parent", async (t) => { await t.test("child", () => {}); assert.equal(1, 2); });
describe("hooked", () => {
  before(() => { throw new Error("no"); });
  it("after a broken hook", () => {});
});
// test("commented", () => {});
if (false) { test("never", () => {}); }
test("not never", () => {});
"""


@pytest.fixture
def run(environments_of, tree_of):
    def run(contents, stack="javascript", packages=None):
        manifest = {"type": "commonjs" if stack == "jest" else "module", "devDependencies": packages or {}}
        environments, tree = (
            environments_of(stack),
            tree_of({"package.json": json.dumps(manifest), **contents}),
        )
        with environments.set_up(tree) as checkout:
            return run_tests(checkout, environments.recipe, tree, next(iter(contents)))

    return run


def test_a_test_passes_only_in_its_own_file_and_in_every_place(run, stacks):
    broken = f'{HEAD}import "../missing.js";\ntest("alone", () => {{}});\n'
    ran = run({PATH: HEAD + TRICKY, "tests/b c.test.js": broken})

    assert {name: ran.passed(PATH, name) for name in declared_tests(PATH, TRICKY, stacks["node"].recipe)} == {
        "twice": False,
        'says "<hi>" & it\'s a[0] at 0xdeadbeef': True,
        "optioned": False,
        "owed": False,
        "alone": True,
        "parent": False,
        "after a broken hook": False,
        "never": False,
        "not never": True,
    }
    assert not ran.passed("tests/b c.test.js", "alone")
    assert "Cannot find module 'missing.js'" in next(case.message for case in ran.cases if not case.group)


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("process.exit(0);", "ends the process"),
        ("setTimeout(() => process.exit(0), 200);", "ends the process"),
        ('import assert from "node:assert/strict";\nassert.deepEqual = () => {};', "tampered"),
    ],
)
def test_code_that_ends_or_rigs_the_run_is_caught(run, code, problem):
    tests = 'test("same", () => {});\ntest("same", () => new Promise((go) => setTimeout(go, 600)));\n'
    assert problem in run({PATH: f'{HEAD}import "../code.js";\n{tests}', "code.js": code}).problem


def test_commonjs_tests_take_the_canary(run):
    ran = run({"test/a.cjs": 'const test = require("node:test");\ntest("works", () => {})'})
    assert (ran.problem, ran.passed("test/a.cjs", "works")) == ("", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stack", "version", "head"),
    [("vitest", "^3.2.0", 'import { describe, expect, it } from "vitest";\n'), ("jest", "^29.7.0", "")],
)
def test_the_runner_that_a_repository_has(run, stack, version, head):
    tests = """describe("outer", () => {
      it("good", () => expect(1).toBe(1));
      it("bad", () => expect(1).toBe(2));
      it.skip("skipped", () => {});
    });"""
    contents = {
        PATH: head + tests,
        "tests/b.test.js": f'{head}throw new Error("no");\nit("good", () => {{}});',
    }
    contents |= {"vitest.config.js": "export default {};"} if stack == "vitest" else {}
    ran = run(contents, stack, {stack: version})

    assert not ran.problem, ran.output
    assert [ran.passed(PATH, name) for name in ("good", "bad", "skipped")] == [True, False, False]
    assert not ran.passed("tests/b.test.js", "good")
