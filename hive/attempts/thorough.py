"""--thorough: how strong the evidence for a green attempt is. It never turns the attempt red."""

from collections.abc import Sequence

from msgspec.structs import replace

from hive.attempts.coding import run_gates
from hive.attempts.joining import without
from hive.attempts.spec import Attempt
from hive.gates.examples.rendering import with_examples
from hive.gates.static.declared import declared_tests
from hive.gates.static.scope import Work
from hive.gates.strength.additions import Weakening, with_additions
from hive.gates.strength.measures import Coverage, Hunt, hunt, measure_coverage
from hive.i18n import english
from hive.roles.tester import write_more_tests
from hive.storage.records import AttemptResult, GateResult, MutationScore, Strength, Suite, Survivor
from hive.text import one_line
from hive.workspace.trees import Tree


def strengthen(attempt: Attempt, result: AttemptResult) -> None:
    """Fill in `result.strength`. Where the tester adds tests, the suite, gates and tree change too."""
    paths = [path for path in result.changes if attempt.context.recipe.is_source(path)]
    part = attempt.context.recipe.part_for(paths)
    lines = attempt.base.store.tree(result.tree).changed_lines(attempt.base, paths)
    python = {path: numbers for path, numbers in lines.items() if path.endswith(".py")}
    if not lines:
        return
    strength = result.strength = Strength()
    if python:
        _mutate(attempt, result, strength, python)
    if len(python) < len(lines):
        strength.notes.append(
            english("Only Python code is mutated: the {stack} stack has no mutator.", stack=part.label)
        )
    if part.coverage:
        _cover(attempt, result, strength, lines)
    else:
        strength.notes.append(
            english(
                "Coverage was not measured: the {stack} stack has no `coverage` command.", stack=part.label
            )
        )


def _tested(attempt: Attempt, result: AttemptResult) -> Tree:
    """The attempt's tree with the user's examples, which are delivered as tests."""
    tree = attempt.base.store.tree(result.tree)
    return with_examples(
        attempt.context.recipe, tree, attempt.spec.required.checks, attempt.assembler.origin
    )[0]


def _cover(attempt: Attempt, result: AttemptResult, strength: Strength, lines: dict[str, set[int]]) -> None:
    assembler = attempt.assembler

    def measure() -> Coverage:
        tools = assembler.named(assembler.stack.coverage_packages)
        return measure_coverage(
            attempt.environments, assembler.with_packages(_tested(attempt, result), tools), lines
        )

    def describe(found: Coverage) -> str:
        if found.problem:
            return english("Coverage was not measured: {why}", why=found.problem)
        return english(
            "the tests run {covered} of {total} changed lines", covered=found.covered, total=found.total
        )

    found = attempt.once("coverage", Coverage, measure, describe)
    strength.lines_covered, strength.lines_total, strength.uncovered = (
        found.covered,
        found.total,
        found.uncovered,
    )
    strength.notes += [describe(found)] if found.problem else []


def _mutate(attempt: Attempt, result: AttemptResult, strength: Strength, lines: dict[str, set[int]]) -> None:
    own_tests = result.suite.path if result.suite else ""

    def describe(found: Hunt) -> str:
        if found.problem:
            return english("No mutant was tried: {why}", why=found.problem)
        return english("{count} of {tried} mutants survive", count=len(found.survivors), tried=found.tried)

    def hunted(step: str, only: list[int] | None = None) -> Hunt:
        def compute() -> Hunt:
            return hunt(attempt.environments, _tested(attempt, result), lines, own_tests, only)

        return attempt.once(step, Hunt, compute, describe)

    first = hunted("mutants")
    if first.problem:
        strength.notes.append(describe(first))
        return
    alive = dict(first.survivors)
    strength.before = MutationScore(first.made, first.tried, first.tried - len(alive))
    is_cut_short = first.tried < first.made
    scores = [each.strength.before for each in attempt.spec.history if each.strength and each.strength.before]
    was_asked = any(score.killed < score.tried for score in scores)
    if alive and not was_asked and _add_tests(attempt, result, strength, list(alive.values())):
        second = hunted("survivors", list(alive))
        is_cut_short |= second.tried < len(alive)
        for place in set(list(alive)[: second.tried]) - dict(second.survivors).keys():
            del alive[place]
    strength.after = replace(strength.before, killed=first.tried - len(alive))
    strength.survivors = sorted(alive.values(), key=lambda each: (each.file, each.line))
    if is_cut_short:
        strength.notes.append(
            english("Time ran out before every mutant was tried. Raise thorough.seconds in hive.json.")
        )


def _add_tests(
    attempt: Attempt, result: AttemptResult, strength: Strength, survivors: Sequence[Survivor]
) -> bool:
    """Ask the tester, and say whether any of its new tests were kept."""
    before, old = attempt.base.store.tree(result.tree), result.suite
    if not (old and old.path.endswith(".py")) or old.path in result.changes:
        return False
    offered = write_more_tests(attempt, "strengthen", before, survivors).tree.text(old.path)
    try:
        tree = attempt.editor.with_files(before, {old.path: with_additions(before.text(old.path), offered)})
    except Weakening as why:
        strength.notes.append(_refusal(str(why)))
        return False
    known, names = (
        declared_tests(old.path, each.text(old.path), attempt.context.recipe) for each in (before, tree)
    )
    suite = replace(
        old, entry=tree.entries[old.path], names=[*old.names, *(name for name in names if name not in known)]
    )
    unwanted = set[str]()
    # One wrong test should not cost the others, so those that fail are cut out, once.
    for step in ("added", "added2"):
        suite = without(suite, tree, unwanted)
        if not (added := [name for name in suite.names if name not in old.names]):
            return False
        gates = _gates_once(attempt, step, result, suite)
        if not gates.failure:
            result.suite, result.gates, strength.added_tests = suite, gates, added
            result.tree = tree.overlay({suite.path: suite.entry}).sha
            return True
        unwanted = set(gates.failure.disputable)
        if step == "added2" or not unwanted or not unwanted <= set(added):
            strength.notes.append(_refusal(gates.failure.summary))
            break
        strength.notes += [
            english(
                "The new {test} fails on the real code, and was not kept. Either of them may be wrong.",
                test=test,
            )
            for test in sorted(unwanted)
        ]
    return False


def _refusal(why: str) -> str:
    return english("The tester's new tests were not kept: {why}", why=one_line(why, 200))


def _gates_once(attempt: Attempt, step: str, result: AttemptResult, suite: Suite) -> GateResult:
    def describe(gates: GateResult) -> str:
        if gates.failure:
            return english("with the tester's new tests: {summary}", summary=gates.failure.summary)
        return english("the tester's new tests pass")

    tree = attempt.services.store.tree(result.tree).overlay({suite.path: suite.entry})
    work = Work(result.changes, result.packages)
    return attempt.once(step, GateResult, lambda: run_gates(attempt, tree, work, suite), describe)
