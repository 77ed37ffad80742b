"""The gates that run the code: install, tests, the user's checks, the project's own, and the launch."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hive.gates.baseline import Baseline
from hive.gates.example_tests import ExampleTest, with_examples
from hive.gates.examples import UserChecks
from hive.gates.imports import undeclared_imports
from hive.gates.launch import launch_failure
from hive.gates.project_checks import check_failure
from hive.gates.regression import regressions
from hive.gates.testing import run_selection, selection, with_patience
from hive.gates.user_checks import rebuild, run_user_checks
from hive.i18n import english
from hive.recipes.cases import Case, TestRun
from hive.recipes.checks import checks_of, installations_of
from hive.recipes.environments import Lab
from hive.recipes.sites import InstallError, Site
from hive.storage.records import Failure, GateResult, Launch
from hive.workspace.checkouts import with_submodules
from hive.workspace.trees import Tree

_STILL_MISSING = re.compile(r"\b(ModuleNotFound|Import|Name|Attribute)Error\b")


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
    whole: bool = False  # the whole suite, rather than the tests near the change
    watched: Collection[str] = ()  # files of old tests that earlier work broke


def try_out(lab: Lab, tree: Tree, demands: Demands) -> GateResult:
    tree, examples = with_examples(lab.recipe, tree, demands.checks, demands.origin, demands.unfinished)
    try:
        with lab.site(tree, fresh=demands.fresh, package=demands.fresh and demands.baseline.packages) as site:
            return _judge(
                lab, with_patience(lab, site, demands.baseline.longest_silence), tree, demands, examples
            )
    except InstallError as error:
        return GateResult(Failure("install", english("The project does not install"), str(error)))


def _judge(lab: Lab, site: Site, tree: Tree, demands: Demands, examples: list[ExampleTest]) -> GateResult:
    checks, required = demands.checks, [(p, test) for p, tests in demands.tests.items() for test in tests]
    canary_file = checks.path if examples else required[-1][0] if required else ""
    origin, baseline = demands.origin, demands.baseline
    files = [*demands.tests, *([checks.path] if examples else [])]
    only = selection(lab, tree, origin, baseline, [*files, *demands.watched], whole=demands.whole)
    run, passed_over = run_selection(lab, site, tree, origin, only, files, canary_file)
    if run.problem:
        # A test that never ends may be the tester's mistake.
        own = list(demands.tests.get(demands.own, ())) if run.timed_out else []
        failed = [f"{demands.own}::{test}" for test in own]
        unmet = dict.fromkeys(baseline.checks if own else (), False)
        return GateResult(Failure("tests", run.problem, run.output, own), failed=failed, checks=unmet)
    outcomes = run_user_checks(lab, site, tree, checks, run, examples).failures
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
        unguarded=passed_over,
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
        own_failure = _test_failure(run, red, "tests")
        if own_failure:
            own_failure.disputable = [test for _, test in red]
        # In a compiled language, a new test that does not build takes the old ones down with it.
        if (
            any(demands.own.rpartition("/")[2] in case.message for case in run.load_errors)
            and baseline.listed
        ):
            yield own_failure
        old = regressions(lab, tree, origin, run, baseline, only)
        result.flaky, result.old_failures, result.suspects = old.flaky, old.old_failures, old.files
        yield _regression(run, old.broken)
        yield _undeclared_import(lab, site, tree, demands)
        yield own_failure
        yield _stray_failure(
            run, [*required, *example_names], {*baseline.failing, *old.flaky, *old.old_failures}
        )
        own_checks = [*checks_of(lab.recipe), *(installations_of(lab.recipe) if demands.whole else ())]
        yield check_failure(lab, site, tree, origin, own_checks, demands.own, result)
        if demands.launch:
            rebuild(lab, site, tree)
            result.launched = demands.launch.command
            yield launch_failure(site, demands.launch)

    result.failure = next(filter(None, failures()), None)
    return result


def _undeclared_import(lab: Lab, site: Site, tree: Tree, demands: Demands) -> Failure | None:
    sources = [path for path in tree.changes_since(demands.origin) if not lab.recipe.is_test(path)]
    whole = with_submodules(tree, lab.repository)
    for part in lab.recipe.parts:
        own = lab.recipe.owned(part, sources)
        for missing in undeclared_imports(
            whole, demands.origin, own, site.at(part).installed, demands.unfinished, part
        ):
            home = "requirements.txt" if lab.recipe.is_stack else "the project's manifest"
            return Failure("dependencies", missing, f"Add the package to {home}, or do without it.")
    return None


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
    details = [_describe(case) for case in run.cases if not case.passed and case.id in broken[:5]]
    details = details or [case.message for case in run.load_errors[:2]] or [run.output]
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
