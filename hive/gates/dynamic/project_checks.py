"""The project's own build, type check and linters as a gate. One that was red at the start blocks only on new findings."""

from collections.abc import Sequence

from hive.gates.candidate import Candidate
from hive.i18n import english
from hive.recipes.checks import PlacedCheck, Verdict, checks_of, findings, installations_of, new_findings
from hive.recipes.proof import unhurried
from hive.storage.records import Failure
from hive.text import clip, one_line


def project_checks(candidate: Candidate) -> Failure | None:
    """Also notes in the result which checks held, and which could not guard."""
    environments, checkout, result = candidate.environments, candidate.checkout, candidate.result
    tree, origin, recipe = candidate.with_examples[0], candidate.origin, candidate.recipe
    checks = [*checks_of(recipe), *(installations_of(recipe) if candidate.required.whole else ())]
    changed = tree.changes_since(origin)
    if due := [check for check in checks if check.concerns(changed, tree)]:
        environments.lay_out(checkout, tree)
    for check in due:
        after = check.run(environments, unhurried(environments, checkout), tree, changed)
        before = Verdict(True, "", ran=False)
        if not after.passed and origin.entries:
            with environments.set_up_origin(origin) as start:
                before = check.run(environments, unhurried(environments, start), origin, changed)
        if not (after.ran or before.ran):
            why = one_line(after.output, 160)
            result.unguarded.append(
                english("The check {name} cannot be run: {why}", name=check.name, why=why)
            )
            continue
        new = [] if after.passed else new_findings(after.output, before.output, tree.entries)
        if new or (before.passed and not after.passed):
            return _failure(check, after.output, new, candidate.required.own, shows_all=before.passed)
        if not after.passed and not (after.is_complete and findings(after.output, tree.entries)):
            result.unguarded.append(
                english("The check {name} fails with and without the change.", name=check.name)
            )
        else:
            result.project_checks.append(check.name)
    return None


def _failure(
    check: PlacedCheck, output: str, new: Sequence[str], own_tests: str, *, shows_all: bool
) -> Failure:
    name = own_tests.rpartition("/")[2]
    in_tests = [line for line in new if name and name in line]
    in_code = [line for line in new if line not in in_tests]
    # A line that names no file is a tally or a heading.
    is_testers = bool(in_tests) and not any(f".{name.rpartition('.')[2]}" in line for line in in_code)
    detail = output if shows_all and not in_tests else "\n".join(in_tests if is_testers else in_code)
    summary = english("The project's check {name} fails", name=check.name)
    return Failure(
        "checks", summary, f"$ {check.check.command}\n{clip(detail, 3000)}", [own_tests] if is_testers else []
    )
