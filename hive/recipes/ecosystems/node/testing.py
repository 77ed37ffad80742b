"""The ways in which a project's tests might be run, from its scripts or else from what it depends on."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hive.recipes.ecosystems.node.layout import Layout
from hive.recipes.ecosystems.node.linters import BUILDS, is_checker, is_compiler, is_trivial
from hive.recipes.ecosystems.node.project import MANIFEST, Package
from hive.recipes.ecosystems.node.runners import RunnerCall, suite_of
from hive.recipes.ecosystems.node.scripts import Scripts, ScriptStep
from hive.recipes.recipe import ASIDE

_NAMES = ("test", "test:unit", "test-unit", "unit", "tests", "test:run", "test:ci", "test:node", "spec")
_NEEDS_A_BROWSER = re.compile(
    r"\b(playwright|cypress|karma|wdio|web-test-runner|wtr)\b|--browser\b(?![.\w]*=false)"
)
_UNIT = re.compile(r"test([:-]\w+)?[:-](unit|node)")
_MOST_IN_A_PACKAGE = 6


@dataclass(frozen=True)
class Testing:
    """With no `suites`, the test script is run as it stands."""

    suites: tuple[RunnerCall, ...] = ()
    source: str = ""
    build: tuple[str, ...] = ()
    checks: tuple[ScriptStep, ...] = ()
    left_out: tuple[ScriptStep, ...] = ()
    tools: tuple[str, ...] = ()
    is_lent: bool = False  # the project has no runner

    @property
    def is_compiled(self) -> bool:
        return any(map(_is_compiled, self.suites))


def ways_to_test(scripts: Scripts, layout: Layout) -> list[Testing]:
    root = scripts.root
    scripted = _of_package(scripts, root, layout)
    if not scripted.suites:
        scripted = _of_members(scripts, layout, scripted)
    leaves = [
        leaf for leaf in scripts.call(root, "test").leaves if not (is_trivial(leaf) or is_checker(leaf))
    ]
    is_runnable = bool(leaves and layout.tests) and not any(map(needs_a_browser, leaves))
    found = [scripted] if scripted.suites else list(_unscripted(root, layout, scripted, is_runnable))
    # The usual script may take in tests that need a browser or a server, which these leave out.
    narrower = [name for name in root.scripts if _UNIT.fullmatch(name)][:2]
    found += [each for name in narrower if (each := _of_script(scripts.call(root, name), layout)).suites]
    return [*found, Testing(source=MANIFEST)] if is_runnable else found


def needs_a_browser(step: ScriptStep) -> bool:
    return bool(_NEEDS_A_BROWSER.search(step.text))


def _of_package(scripts: Scripts, package: Package, layout: Layout) -> Testing:
    calls = [scripts.call(package, name) for name in _NAMES if name in package.scripts]
    found = [_of_script(call, layout) for call in calls]
    return next((each for each in found if each.suites), found[0] if found else Testing())


def _of_members(scripts: Scripts, layout: Layout, own: Testing) -> Testing:
    members = [
        member for member in scripts.root.members if not ASIDE.search(re.sub(r"\btests?\b", "", member.place))
    ]
    found = [each for member in members if (each := _of_package(scripts, member, layout)).suites]
    if not found:
        return own
    return Testing(
        _compatible([suite for each in found for suite in each.suites]),
        found[0].source,
        tuple(command for each in found for command in each.build),
        (*own.checks, *(step for each in found for step in each.checks)),
        tuple(step for each in found for step in each.left_out),
    )


def _of_script(call: ScriptStep, layout: Layout) -> Testing:
    leaves = [leaf for leaf in call.leaves if not is_trivial(leaf)]
    called = [suite for leaf in leaves if not needs_a_browser(leaf) and (suite := suite_of(leaf))]
    suites = _compatible(_widest(called))
    # Vitest and Jest compile for themselves.
    compiles = any(suite.runner not in ("vitest", "jest") for suite in suites) or layout.uses_build()

    def prepares(step: ScriptStep) -> bool:
        """Whether it comes before the first runner of its own package, or of the whole script."""
        own = [suite for suite in called if suite.step.package == step.package] or called
        is_early = bool(own) and leaves.index(step) < leaves.index(own[0].step)
        is_test = step.script not in _NAMES and re.match(
            r"test(?!.*(build|compile|setup|prep|gen))", step.script
        )
        is_check = is_checker(step) or re.search(r"lint|check", f"{step.script} {step.program}")
        is_needless = is_compiler(step) and not compiles
        return is_early and not (
            is_test or is_check or is_needless or suite_of(step) or needs_a_browser(step)
        )

    before = list(filter(prepares, leaves))
    checks = [leaf for leaf in leaves if leaf not in before and (is_checker(leaf) or is_compiler(leaf))]
    taken = [*before, *checks, *(suite.step for suite in suites)]
    return Testing(
        suites,
        call.package.placed(MANIFEST),
        tuple(call.commands(lambda step: step if step in before else None)),
        tuple(checks),
        tuple(leaf for leaf in leaves if leaf not in taken and leaf.script not in BUILDS),
    )


def _widest(called: Sequence[RunnerCall]) -> list[RunnerCall]:
    """Of one runner's calls in one package, one that runs everything stands for all."""
    groups: dict[tuple[str, str], dict[tuple[str, ...], RunnerCall]] = {}
    for suite in called:
        groups.setdefault((suite.step.package.place, suite.runner), {}).setdefault(suite.step.words, suite)
    found = []
    for group in groups.values():
        whole = [suite for suite in group.values() if not suite.is_narrowed]
        found += whole[:1] or list(group.values())[:_MOST_IN_A_PACKAGE]
    return found


def _compatible(suites: Sequence[RunnerCall]) -> tuple[RunnerCall, ...]:
    """A report in TAP cannot be joined with others."""
    return tuple(suite for suite in suites if not suite.speaks_tap) or tuple(suites[:1])


def _is_compiled(suite: RunnerCall) -> bool:
    built = (root for root in suite.roots if re.match(r"(dist|build|lib|out|\.\w)", root))
    return any(not suite.step.package.holds(root) for root in built)


def _unscripted(root: Package, layout: Layout, script: Testing, has_other_runner: bool) -> Iterator[Testing]:
    def way(*words: str, tools: tuple[str, ...] = (), is_lent: bool = False) -> Testing:
        # Node's own search would also run the helpers and fixtures in test/.
        is_node = "--test" in words
        suite = RunnerCall("node" if is_node else words[0], ScriptStep(root, words), 1, needs_files=is_node)
        left_out = () if has_other_runner else script.left_out
        return Testing((suite,), "" if is_lent else MANIFEST, (), script.checks, left_out, tools, is_lent)

    excluded = [f"--exclude={shlex.quote(pattern)}" for pattern in layout.browser_patterns]
    for runner in ("vitest", "jest", "mocha"):
        if runner in root.dependencies:
            yield way(runner, *(excluded if runner == "vitest" else ()))
    uses_node = any("node:test" in text for text in layout.tests.values())
    if has_other_runner and not uses_node:
        return
    if "vite" in root.dependencies and not layout.tests:
        yield way("vitest", "--environment=jsdom", *excluded, tools=("npm:vitest@4 jsdom@26",), is_lent=True)
    has_typed_tests = any(re.search(r"\.[cm]?tsx?$", path) for path in layout.tests)
    is_typed = has_typed_tests if layout.tests else layout.is_typescript
    tools = ("npm:tsx@4",) if is_typed and "tsx" not in root.dependencies else ()
    yield way("tsx" if is_typed else "node", "--test", tools=tools, is_lent=not uses_node)
