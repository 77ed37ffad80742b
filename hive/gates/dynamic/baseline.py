"""How the starting tree fares, before any work."""

from msgspec import Struct

from hive.gates.dynamic.user_checks import run_user_checks
from hive.gates.examples.reading import UserChecks
from hive.gates.examples.rendering import with_examples
from hive.recipes.cases import TestRun
from hive.recipes.checkouts import InstallError
from hive.recipes.environments import Environments
from hive.recipes.proof import Proof, unhurried, why_unloadable
from hive.recipes.runner import run_tests
from hive.workspace.trees import Tree


class Baseline(Struct):
    passing: list[str] = []
    failing: list[str] = []
    checks: dict[str, bool] = {}
    packages: bool = True  # whether a stack can install the project itself
    problem: str = ""
    listed: dict[
        str, list[str]
    ] = {}  # by file: the tests that were only listed, so that their fate is unknown
    unloadable: str = ""  # why some of a stack's old tests do not load
    broken: list[str] = []  # the parts whose whole suite cannot be run
    not_found: list[str] = []  # programs that the user's checks call
    longest_silence: float = 0.0

    @property
    def guards(self) -> int:
        return len(self.passing) + sum(map(len, self.listed.values()))


def measure_baseline(
    environments: Environments, tree: Tree, checks: UserChecks, proof: Proof | None
) -> Baseline:
    """Without a proof, the tests are run. That also shows that the stack works here, before any model is paid."""
    baseline = _from_proof(proof) if proof else Baseline()
    if proof and not (checks.python or checks.sessions or checks.commands):
        return baseline
    tested, examples = with_examples(environments.recipe, tree, checks, tree)
    with environments.set_up_origin(tested) as checkout:
        checkout, only = unhurried(environments, checkout), [checks.path] if proof else None
        has_tests = any(test.files for test in examples) or (
            not proof and any(map(environments.recipe.is_test, tree.entries))
        )
        run = run_tests(checkout, environments.recipe, tested, only=only) if has_tests else TestRun()
        outcomes = run_user_checks(environments, checkout, tested, checks, run, examples)
    baseline.checks = {label: not failure for label, failure in outcomes.failures.items()}
    baseline.not_found, baseline.longest_silence = (
        outcomes.not_found,
        max(run.longest_silence, outcomes.longest_silence),
    )
    if not proof:
        generated = checks.path.removesuffix(".py").replace("/", ".") if examples else None
        own = [case for case in run.cases if generated not in (case.group, case.name)]
        baseline.failing = sorted({case.id for case in own if not case.passed})
        baseline.passing = sorted({case.id for case in own} - set(baseline.failing))
        baseline.problem = f"{run.problem}\n{run.output}" if run.problem else ""
        baseline.unloadable = why_unloadable(
            TestRun(
                [case for case in own if environments.recipe.parts[0].canary and _is_file(case.name, tree)]
            )
        )
        baseline.packages = _packages(environments, tree)
    return baseline


def _is_file(name: str, tree: Tree) -> bool:
    """A stack's own report may give no test a class name, so only a file's name marks a file that did not load."""
    return name in tree or f"{name.replace('.', '/')}.py" in tree


def _from_proof(proof: Proof) -> Baseline:
    listed: dict[str, list[str]] = {}
    for path, tests in (item for part in proof.parts for item in part.listed.items()):
        listed.setdefault(path, []).extend(tests)
    return Baseline(
        passing=[test for part in proof.parts for test in part.passing],
        failing=[test for part in proof.parts for test in part.failing],
        listed=listed,
        broken=[part.label for part in proof.parts if part.problem and not part.tests],
    )


def _packages(environments: Environments, tree: Tree) -> bool:
    if not (environments.existing and environments.recipe.parts[0].package):
        return True
    try:
        with environments.set_up(tree, fresh=True, package=True):
            return True
    except InstallError:
        return False
