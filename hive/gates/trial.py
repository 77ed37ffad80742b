"""The gates that run the code: install, tests, the user's checks and the launch."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from hive.gates.example_tests import ExampleTest, example_tests, render
from hive.gates.examples import UserChecks
from hive.gates.imports import undeclared_imports
from hive.gates.launch import launch_failure
from hive.gates.regression import broken_tests, flaky_tests
from hive.gates.user_checks import run_user_checks
from hive.i18n import english
from hive.recipes.environments import InstallError, Lab, Site
from hive.recipes.runner import Case, TestRun, run_tests
from hive.storage.records import Failure, GateResult, Launch
from hive.workspace.trees import Tree

_STILL_MISSING = re.compile(r"\b(ModuleNotFound|Import|Name|Attribute)Error\b")


class Baseline(Struct):
    """How the starting tree fares, before any work."""

    passing: list[str] = []
    failing: list[str] = []
    checks: dict[str, bool] = {}
    packages: bool = True  # whether the project itself can be installed
    problem: str = ""


@dataclass(frozen=True)
class Demands:
    """What a tree has to pass."""

    checks: UserChecks
    origin: Tree
    baseline: Baseline = field(default_factory=Baseline)
    tests: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by file, as found in its source
    own: str = ""  # the test file that can be disputed
    all_checks: bool = False
    kept_checks: Collection[str] = ()
    unfinished: Collection[str] = ()  # files that a task still to come will write
    launch: Launch | None = None
    fresh: bool = False


def with_examples(
    lab: Lab, tree: Tree, checks: UserChecks, origin: Tree, planned: Collection[str] = ()
) -> tuple[Tree, list[ExampleTest]]:
    if not checks.path:
        return tree, []
    tests = example_tests(checks.python, tree, lab.stack.is_test, tree.changes_since(origin), planned)
    return (tree.with_files({checks.path: render(tests)}) if tests else tree), tests


def measure_baseline(lab: Lab, tree: Tree, checks: UserChecks) -> Baseline:
    """Also proves that the stack can install and run here, before any model is paid."""
    tested, examples = with_examples(lab, tree, checks, tree)
    with lab.site(tested) as site:
        has_tests = any(map(lab.stack.is_test, tree.entries)) or any(test.files for test in examples)
        run = run_tests(site, lab.stack, tested) if has_tests else TestRun()
        outcomes = run_user_checks(lab, site, tested, checks, run, examples)
    own = [case for case in run.cases if not any(case.belongs_to(checks.path, t.name) for t in examples)]
    failing = {case.id for case in own if not case.passed}
    passing = {case.id for case in own} - failing
    problem = f"{run.problem}\n{run.output}" if run.problem else ""
    passed = {label: not failure for label, failure in outcomes.items()}
    return Baseline(sorted(passing), sorted(failing), passed, _packages(lab, tree), problem)


def try_out(lab: Lab, tree: Tree, demands: Demands) -> GateResult:
    tree, examples = with_examples(lab, tree, demands.checks, demands.origin, demands.unfinished)
    try:
        with lab.site(tree, fresh=demands.fresh, package=demands.fresh and demands.baseline.packages) as site:
            return _judge(lab, site, tree, demands, examples)
    except InstallError as error:
        return GateResult(Failure("install", english("The project does not install"), str(error)))


def _judge(lab: Lab, site: Site, tree: Tree, demands: Demands, examples: list[ExampleTest]) -> GateResult:
    checks, required = demands.checks, [(p, test) for p, tests in demands.tests.items() for test in tests]
    canary_file = checks.path if examples else required[-1][0] if required else ""
    has_tests = any(map(lab.stack.is_test, tree.entries))
    run = run_tests(site, lab.stack, tree, canary_file) if has_tests else TestRun()
    if run.problem:
        return GateResult(Failure("tests", run.problem, run.output))
    outcomes = run_user_checks(lab, site, tree, checks, run, examples)
    # An example is due once all that it calls is there, and no later task will touch that again.
    complete = [test for test in examples if test.files and not test.files & set(demands.unfinished)]
    due = {test.label for test in complete if not _STILL_MISSING.search(outcomes[test.label])}
    due |= {*(outcomes if demands.all_checks else ()), *demands.kept_checks}
    due |= {label for label, passed in demands.baseline.checks.items() if passed}

    red = [(path, test) for path, test in required if not run.passed(path, test)]
    result = GateResult(
        passed=[f"{path}::{test}" for path, test in required if (path, test) not in red],
        failed=[f"{path}::{test}" for path, test in red],
        checks={label: not failure for label, failure in outcomes.items()},
        tests_passed=sum(case.passed for case in run.cases),
    )
    example_names = [(checks.path, test.name) for test in examples]

    def failures() -> Iterator[Failure | None]:
        """In order of rank, and lazily, so that nothing is launched while a test is red."""
        if broken := [label for label, failure in outcomes.items() if failure and label in due]:
            detail = "\n".join(
                [outcomes[broken[0]], *(f"{label}\n{outcomes[label]}" for label in broken[1:5])]
            )
            yield Failure("user", english("The user's check fails: {label}", label=broken[0]), detail)
        yield _test_failure(run, [(path, test) for path, test in red if path != demands.own], "accepted")
        regressed = broken_tests(run, demands.baseline.passing)
        result.flaky = flaky_tests(lab, tree, demands.origin, regressed)
        yield _regression(run, [test for test in regressed if test not in result.flaky])
        sources = [path for path in tree.changes_since(demands.origin) if not lab.stack.is_test(path)]
        if missing := list(
            undeclared_imports(tree, demands.origin, sources, site.installed, demands.unfinished)
        ):
            yield Failure(
                "dependencies", missing[0], "Add the package to requirements.txt, or do without it."
            )
        if failure := _test_failure(run, red, "tests"):
            failure.disputable = [test for _, test in red]
            yield failure
        yield _stray_failure(run, [*required, *example_names], {*demands.baseline.failing, *result.flaky})
        if demands.launch:
            lab.lay_out(site, tree)
            if lab.stack.build:
                site.run(lab.stack.build)
            result.launched = demands.launch.command
            yield launch_failure(site, demands.launch)

    result.failure = next(filter(None, failures()), None)
    return result


def _test_failure(run: TestRun, red: Sequence[tuple[str, str]], gate: str) -> Failure | None:
    if not red:
        return None
    details = []
    for path, test in red[:6]:
        bad = [case for case in run.of(path, test) if not case.passed]
        details.append(_describe(bad[0]) if bad else f"{test}: did not run")
    if not all(run.of(path, test) for path, test in red):
        errors = [case.message for case in run.cases if not case.passed and not case.group]
        details = [*details[:2], *(errors[:2] or [run.output])]
    summary = english("Test fails: {test}", test="::".join(red[0]))
    if len(red) > 1:
        summary = english("Test fails: {test} and {count:d} more", test="::".join(red[0]), count=len(red) - 1)
    return Failure(gate, summary, "\n\n".join(details))


def _regression(run: TestRun, broken: Sequence[str]) -> Failure | None:
    if not broken:
        return None
    details = [_describe(case) for case in run.cases if not case.passed and case.id in broken[:5]] or [
        run.output
    ]
    return Failure(
        "regression",
        english("A test that passed before now fails: {test}", test=broken[0]),
        "\n\n".join(details),
    )


def _stray_failure(
    run: TestRun, known: Sequence[tuple[str, str]], excused: Collection[str]
) -> Failure | None:
    """The Coder's own tests prove nothing, but a delivered project has no red test."""
    for case in run.cases:
        if not (case.passed or case.skipped or case.id in excused or any(case.belongs_to(*t) for t in known)):
            return Failure("tests", english("Test fails: {test}", test=case.id.lstrip(":")), _describe(case))
    return None


def _describe(case: Case) -> str:
    return f"{case.name}: {'skipped, which is not a pass. ' if case.skipped else ''}{case.message}"


def _packages(lab: Lab, tree: Tree) -> bool:
    if not (lab.existing and lab.stack.package):
        return True
    try:
        with lab.site(tree, fresh=True, package=True):
            return True
    except InstallError:
        return False
