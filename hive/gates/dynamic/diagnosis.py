"""What is red on the starting tree, for a request to mend it."""

import re

from msgspec import Struct

from hive.recipes.cases import Case
from hive.recipes.checks import checks_of, run_on_everything
from hive.recipes.environments import Environments
from hive.recipes.proof import unhurried
from hive.recipes.runner import run_tests
from hive.text import clip
from hive.workspace.trees import Tree

_RED = r"(fail\w*|red|broken|breaks)"
_TEST = r"(tests?|test_\w+|\w+_test|(?-i:[Tt]est[A-Z]\w*|\w+Tests?))"
_ASKS_FOR_TESTS = re.compile(
    rf"(?i)\b{_RED}( \w+)? ({_TEST}|specs?|suite|CI)\b|\b({_TEST}|suite|CI)\b(\.\w|[^.\n]){{,40}}\b{_RED}\b"
    rf"|\b({_TEST}|suite|CI)\b[^.\n]{{,20}}\b(green|pass(es|ing)? again|(not|n't|no longer) pass)"
    rf"|\b(make|get)\b[^.\n]{{,30}}\b{_TEST} (to )?pass"
    r"|测试.{,6}(失败|不通过)|失败的测试"
)
_ASKS_FOR_CHECKS = re.compile(
    r"(?i)\b(lint\w*|ruff|flake8|mypy|pyright|eslint|tsc|clippy|go vet|checkstyle|type[- ]?(check\w*|errors?))\b"
)


class Diagnosis(Struct):
    failing: dict[str, tuple[str, str]] = {}  # by test: its file, and its message
    findings: dict[str, str] = {}  # by check


def is_about_red(words: str) -> tuple[bool, bool]:
    """Whether the request speaks of failing tests, and whether of the project's checks."""
    return bool(_ASKS_FOR_TESTS.search(words)), bool(_ASKS_FOR_CHECKS.search(words))


def diagnose(environments: Environments, origin: Tree, *, tests: bool, checks: bool) -> Diagnosis:
    found, recipe = Diagnosis(), environments.recipe
    with environments.set_up_origin(origin) as checkout:
        checkout, files = unhurried(environments, checkout), list(filter(recipe.is_test, origin.entries))
        for case in run_tests(checkout, recipe, origin).cases if tests else ():
            if case.failed:
                found.failing[case.id] = _file_of(case, files), case.message
        for check in checks_of(recipe) if checks else ():
            environments.lay_out(checkout, origin)
            verdict = run_on_everything(check, environments, checkout, origin)
            if verdict.ran and not verdict.passed:
                found.findings[check.name] = clip(verdict.output, 8000)
    return found


def _file_of(case: Case, files: list[str]) -> str:
    module = f"{case.name.replace('.', '/')}.py"
    return case.file or next(
        (path for path in files if path in (case.name, module) or case.belongs_to(path, case.test)), ""
    )
