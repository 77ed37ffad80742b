import json

import pytest

from hive.errors import UsageError
from hive.recipes.manifests import FORMATS
from hive.recipes.stacks import choose_stack, load_stacks
from hive.settings.schema import Settings

IDEAS = {
    "python": [
        "a function that walks each node of a tree",
        "javascript minifier in Python",
        "A JavaScript library scanner, written in Python",
        "A Python tool that finds unused imports in TypeScript files",
        "A linked list with a Node class",
        "Shortest paths in a graph with node weights",
        "Express a number in words",
        "Ping every node server in a list",
        "Count the lines of TypeScript files.\n>>> count('a')\n1",
        "A Flask page that draws with Chart.js and a little JavaScript",
        "用Python写一个JavaScript压缩器",
    ],
    "node": [
        "A TypeScript library for intervals",
        "Parse Python tracebacks, in TypeScript.",
        "A Node CLI that counts words",
        "A word counter in Node 20",
        "URL shortener (Node.js)",
        "An Express API for notes",
        "Export slugify from src/slug.ts",
        "Sum numbers.\n$ npx tsx src/cli.ts 1 2\n3",
        "用TypeScript写一个计算器",
    ],
    "javascript": ["A debounce function in plain JavaScript", "A JavaScript CLI for Node.js"],
}


def test_the_idea_chooses_by_how_it_is_worded(stacks, tree_of):
    wanted = {idea: name for name, ideas in IDEAS.items() for idea in ideas}
    assert {idea: choose_stack(stacks, "", tree_of({}), idea).name for idea in wanted} == wanted


@pytest.mark.parametrize(
    ("packages", "name"),
    [([], "javascript"), (["typescript"], "node"), (["typescript", "vitest"], "vitest"), (["jest"], "jest")],
)
def test_a_repository_is_known_by_its_packages(stacks, tree_of, packages, name):
    project = tree_of({"package.json": json.dumps({"devDependencies": dict.fromkeys(packages, "*")})})
    assert choose_stack(stacks, "", project, "Port this from Python").name == name


def test_in_a_repository_of_two_languages_the_idea_decides(stacks, tree_of):
    project = tree_of({"pyproject.toml": "", "package.json": '{"devDependencies": {"vitest": "*"}}'})
    assert choose_stack(stacks, "", project, "Add an export").name == "python"
    assert choose_stack(stacks, "", project, "Add an export to src/table.ts").name == "vitest"


def test_a_stack_is_named_by_a_keyword_or_refused_with_a_reason(stacks, tree_of):
    assert choose_stack(stacks, "TypeScript", tree_of({}), "").name == "node"
    for name, reason in (("cobol", "Choose one of"), ("jest", "--in")):
        with pytest.raises(UsageError, match=reason):
            choose_stack(stacks, name, tree_of({}), "")


def test_a_bad_record_is_ignored_with_a_warning():
    warnings = []
    records = {"deno": {"extends": "nod"}, "zig": {"test": "zig test"}, "node": {"test_pattern": "("}}
    stacks = load_stacks(Settings(stacks=records), warnings.append)
    assert ("deno" in stacks, "zig" in stacks, len(warnings)) == (False, False, 3)
    assert stacks["node"].test_pattern != "("


def test_npm_packages_go_to_their_section_and_keep_their_version():
    text = '{\n\t"dependencies": {"old": "1"},\n\t"devDependencies": {"sinon": "^17"}\n}'
    packages = {"old": None, "sinon": "sinon", "zod": "zod@^3", "@types/ms": "@types/ms"}
    merged = FORMATS["package.json"].merge(text, packages)
    assert json.loads(merged) == {
        "dependencies": {"zod": "^3"},
        "devDependencies": {"@types/ms": "*", "sinon": "^17"},
    }
    assert '\n\t"dependencies"' in merged
