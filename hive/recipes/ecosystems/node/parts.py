"""The candidates for a folder's part: each way to install it, with each way to test it."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from hive.i18n import english
from hive.recipes.ecosystems.node import linters
from hive.recipes.ecosystems.node.canaries import canary_for
from hive.recipes.ecosystems.node.layout import ENDINGS, NAMED, Layout
from hive.recipes.ecosystems.node.managers import LOCKS, manager_of
from hive.recipes.ecosystems.node.project import MANIFEST, Package
from hive.recipes.ecosystems.node.runners import NODE_LIST, NODE_TEST, RunnerCall, joined, with_every_file
from hive.recipes.ecosystems.node.scripts import Scripts
from hive.recipes.ecosystems.node.testing import Testing, needs_a_browser, ways_to_test
from hive.recipes.ecosystems.node.versions import nodes
from hive.recipes.recipe import Part
from hive.recipes.stacks import built_in_stacks
from hive.text import one_line

_STACK = built_in_stacks()["node"]
_OUTPUTS = (
    "dist/",
    "build/",
    "lib/",
    "es/",
    "esm/",
    "cjs/",
    "out/",
    "types/",
    "*.tsbuildinfo",
    ".turbo/",
    ".next/",
    ".nuxt/",
    ".svelte-kit/",
    ".tshy*/",
    ".yarn/",
    "install-state.gz",
    "*.[cm]js",
    "*.[jt]s",
)
# Later commands write to these, which would count as damage to the set-up if they were part of it.
_FORGET_CACHES = "rm -rf node_modules/.cache node_modules/.vite node_modules/.vite-temp node_modules/.tmp"
_RUNNERS = {
    "node": "node:test and node:assert",
    "vitest": "Vitest",
    "jest": "Jest",
    "mocha": "Mocha",
    "ava": "AVA",
    "tape": "tape",
}
_NAMING = "A test's name is a plain string. Name packages as name@^version."

DEFAULTS = Part(
    ecosystem="node",
    requires=("node", "npm"),
    manifests=(MANIFEST, "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", "bunfig.toml", "patches/*.patch"),
    environment={
        "PATH": "$PART/node_modules/.bin:$PATH",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
        "DO_NOT_TRACK": "1",
    },
    install_environment={
        "npm_config_cache": "$DOWNLOADS/npm",
        "npm_config_fetch_retries": "1",
        "npm_config_fetch_retry_mintimeout": "500",
        "XDG_CACHE_HOME": "$DOWNLOADS",
        "HUSKY": "0",
        "HUSKY_SKIP_INSTALL": "1",
        "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1",
        "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1",
        "PUPPETEER_SKIP_DOWNLOAD": "true",
        "PUPPETEER_SKIP_CHROMIUM_DOWNLOAD": "true",
        "CYPRESS_INSTALL_BINARY": "0",
        "CHROMEDRIVER_SKIP_DOWNLOAD": "true",
        "ELECTRON_SKIP_BINARY_DOWNLOAD": "1",
    },
    outputs=_OUTPUTS,
    test=with_every_file(f"node {NODE_TEST}"),
    test_some=f'node {NODE_TEST} "$@"',
    list_tests=with_every_file(f"node {NODE_TEST} {NODE_LIST}"),
    test_files=(*NAMED, "!**/node_modules/**"),
    test_pattern=_STACK.test_pattern,
    test_example="tests/{name}.test.js",
    canary=canary_for({"node"}),
    source_files=(
        *(f"*.{ending}" for ending in ENDINGS),
        "*.vue",
        "*.svelte",
        "!*.d.ts",
        "!*.config.*",
        "!/tests/**",
        "!/test/**",
    ),
    runner_files=(
        "node_modules",
        ".npmrc",
        ".yarnrc*",
        ".pnpmfile.cjs",
        "bunfig.toml",
        "node.config.json",
        "vitest.*",
        "jest.config.*",
        "jest.setup.*",
        "setupTests.*",
        ".mocharc*",
        "mocha.opts",
        "ava.config.*",
        "__mocks__/",
    ),
    check_files=(*linters.CONFIGURATION, "vite.config.*", "babel.config.*", ".babelrc*"),
    generated=(*_STACK.generated, ".eslintcache", ".nyc_output/", ".turbo/", ".next/"),
    advice=f"JavaScript for Node. Tests use {_RUNNERS['node']}. {_NAMING}",
)


class Candidates:
    def __init__(self, root: Package) -> None:
        self._root, self._manager, self._layout = root, manager_of(root), Layout(root)
        self._scripts = Scripts(root, self._manager.name)

    def __iter__(self) -> Iterator[Part]:
        """After the likeliest, each differs from it in one way."""
        manager, (node, *other_nodes) = self._manager, nodes(self._root, self._manager.node)
        usual, *others = ways_to_test(self._scripts, self._layout)
        built = dataclasses.replace(usual, build=usual.build or self._build())
        usual = built if self._layout.uses_build() or usual.is_compiled else usual
        yield (first := self._part(usual, node))
        if built != usual and self._layout.tests:
            yield self._part(built, node)
        yield from (self._part(usual, each) for each in other_nodes)
        yield from (self._part(each, node) for each in others)
        if manager.loose_install:
            note = english(
                "{path} could not be installed as it stands, so other versions may have been used.",
                path=manager.lock_file,
            )
            yield replace(first, setup=_setup(manager.loose_install), unguarded=(*first.unguarded, note))
        # One that downloads a program from elsewhere than the registry is the usual cause.
        note = english("The packages' install scripts fail, so they were left out.")
        scriptless = {f"{each}_config_ignore_scripts": "true" for each in ("npm", "pnpm")}
        scriptless |= {"YARN_ENABLE_SCRIPTS": "0"}
        variables = first.install_environment | scriptless
        yield replace(first, install_environment=variables, unguarded=(*first.unguarded, note))

    def _build(self) -> tuple[str, ...]:
        if name := next((name for name in linters.BUILDS if name in self._root.scripts), ""):
            return (self._scripts.call(self._root, name).command,)
        return (self._manager.build_members,) * any("build" in each.scripts for each in self._root.members)

    def _part(self, testing: Testing, node: tuple[tuple[str, ...], str]) -> Part:
        manager, layout, (node_tools, asked_in) = self._manager, self._layout, node
        own_npm = any(tool.startswith("npm:npm@") for tool in manager.tools)
        node_tools = node_tools[:1] if own_npm else node_tools

        sources = {"setup": manager.source, "test": testing.source, "tools": asked_in}
        sources |= {"build": MANIFEST} if testing.build else {}
        locks = (manager.lock_file, *(name for name in LOCKS if name in self._root.folder))
        return replace(
            DEFAULTS,
            folder=self._root.folder.path,
            tools=(*node_tools, *manager.tools, *testing.tools),
            environment=DEFAULTS.environment | manager.environment,
            install_environment=DEFAULTS.install_environment | manager.install_environment,
            setup=_setup(manager.install),
            build=" && ".join(testing.build),
            checks=tuple(linters.checks(self._scripts, testing.checks, is_built=bool(testing.build))),
            formatters=tuple(linters.formatters(self._scripts)),
            add=manager.add,
            add_dev=manager.add_dev,
            lock=manager.lock,
            lock_files=tuple(dict.fromkeys(f"/{name}" for name in locks)),
            test_files=layout.test_files(testing.suites),
            test_example=layout.example(testing.suites),
            runner_files=(*DEFAULTS.runner_files, *self._shared_configuration(testing.suites)),
            advice=self._advice(testing),
            sources={name: source for name, source in sources.items() if source},
            unguarded=tuple(self._unguarded(testing)),
            **self._commands(testing),
        )

    def _commands(self, testing: Testing) -> dict[str, Any]:
        suites, only_whole = testing.suites, {"test_some": "", "list_tests": ""}
        if not suites:
            script = f"{self._manager.name} run test"
            return {"test": script, "report_format": "none", "canary": "", **only_whole}
        fields: dict[str, Any] = {"canary": canary_for({suite.runner for suite in suites})}
        if suites[0].speaks_tap:
            whole = dataclasses.replace(suites[0].step, words=(suites[0].whole,), variables=(), rest="")
            return fields | {"test": whole.command, "report_format": suites[0].runner, **only_whole}
        # A member's runner may fail for having no tests yet.
        tested = [suite for suite in suites if suite.step.package.folder.glob(*self._layout.patterns)]
        tested = tested or list(suites)
        fields["test"] = joined(tested, "whole")
        if testing.is_compiled:
            return fields | only_whole
        fields |= {"test_some": joined(suites, "some"), "list_tests": joined(tested, "listing")}
        if all(suite.roots and "." not in suite.roots for suite in suites):
            places = (suite.step.package.placed(root) for suite in suites for root in suite.roots)
            fields["test_folders"] = tuple(dict.fromkeys(places))
        if all(suite.runner in ("node", "mocha") for suite in suites):
            fields |= {"coverage": _STACK.coverage, "coverage_packages": _STACK.coverage_packages}
        elif fields["test"] == suites[0].whole:
            fields["coverage"] = suites[0].coverage(self._root.dependencies)
        return fields

    def _shared_configuration(self, suites: Sequence[RunnerCall]) -> list[str]:
        """Vite's is the runner's too, unless Vitest has its own."""
        uses_vitest = any(suite.runner == "vitest" for suite in suites)
        return ["vite.config.*"] if uses_vitest and not self._root.folder.glob("vitest.config.*") else []

    def _advice(self, testing: Testing) -> str:
        language = "TypeScript" if self._layout.is_typescript else "JavaScript"
        opening = (
            f"{language}, in the project's own style and module system, installed with {self._manager.name}."
        )
        runners = list(dict.fromkeys(suite.runner for suite in testing.suites))
        if not runners:
            return f"{opening} Its test script gives only an exit status, so a new test must be one that it finds."
        usage = f"Tests use {' or '.join(_RUNNERS[runner] for runner in runners)}"
        if testing.is_lent and runners == ["vitest"]:
            usage += ", which the project lacks: list vitest and jsdom among the first task's dev_packages"
        elif self._layout.tests:
            usage += ", as the tests beside them do"
        elif runners == ["vitest"]:
            usage += ', and import from "vitest"'
        return f"{opening} {usage}. {_NAMING}"

    def _unguarded(self, testing: Testing) -> Iterator[str]:
        if browser := self._layout.browser_tests:
            yield english(
                "Tests that need a browser are not run: {path} ({count:d} such files in all).",
                path=self._root.folder.rooted(browser[0]),
                count=len(browser),
            )
        others = (step for step in testing.left_out if not (browser and needs_a_browser(step)))
        if commands := list(dict.fromkeys(one_line(step.text, 80) for step in others)):
            yield english(
                "The test script also runs `{command}`, and the recipe does not ({count:d} such commands in all).",
                command=commands[0],
                count=len(commands),
            )


def _setup(install: str) -> tuple[str, ...]:
    return install, _FORGET_CACHES
