"""--thorough: how strong the evidence for a green attempt is. It never turns the attempt red."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from hive.gates.additions import Weakening, with_additions
from hive.gates.declared import declared_tests, hollow_tests, without_tests
from hive.gates.example_tests import with_examples
from hive.gates.strength import Coverage, Hunt, changed_lines, hunt, measure_coverage
from hive.i18n import tr
from hive.orchestrator.job import Job
from hive.roles.strengthener import write_more_tests
from hive.storage.records import AttemptResult, GateResult, MutationScore, Strength, Suite, Survivor
from hive.text import one_line
from hive.workspace.trees import Tree

GatesWith = Callable[[Suite], GateResult]


def strengthen(job: Job, result: AttemptResult, gates_with: GatesWith) -> None:
    """Fill in `result.strength`. Where the tester adds tests, the suite, gates and tree change too."""
    paths = [path for path in result.changes if job.bench.lab.recipe.is_source(path)]
    part = job.bench.lab.recipe.part_for(paths)
    lines = changed_lines(job.base.store.tree(result.tree), job.base, paths)
    python = {path: numbers for path, numbers in lines.items() if path.endswith(".py")}
    if not lines:
        return
    strength = result.strength = Strength()
    if python:
        _mutate(job, result, strength, python, gates_with)
    if len(python) < len(lines):
        strength.notes.append(
            tr("Only Python code is mutated: the {stack} stack has no mutator.", stack=part.label)
        )
    if part.coverage:
        _cover(job, result, strength, lines)
    else:
        strength.notes.append(
            tr("Coverage was not measured: the {stack} stack has no `coverage` command.", stack=part.label)
        )


def _tested(job: Job, result: AttemptResult) -> Tree:
    """The attempt's tree with the user's examples, which are delivered as tests."""
    tree = job.base.store.tree(result.tree)
    return with_examples(job.bench.lab.recipe, tree, job.demands.checks, job.demands.origin)[0]


def _cover(job: Job, result: AttemptResult, strength: Strength, lines: dict[str, set[int]]) -> None:
    bench, assembler = job.bench, job.assembler

    def measure() -> Coverage:
        tools = assembler.named(assembler.stack.coverage_packages)
        return measure_coverage(bench.lab, assembler.with_packages(_tested(job, result), tools), lines)

    def describe(found: Coverage) -> str:
        if found.problem:
            return tr("Coverage was not measured: {why}", why=found.problem)
        return tr(
            "the tests run {covered} of {total} changed lines", covered=found.covered, total=found.total
        )

    found = bench.team.audit.once(f"{bench.key}.coverage", Coverage, measure, describe, bench.task.key)
    strength.lines_covered, strength.lines_total, strength.uncovered = (
        found.covered,
        found.total,
        found.uncovered,
    )
    strength.notes += [describe(found)] if found.problem else []


def _mutate(
    job: Job, result: AttemptResult, strength: Strength, lines: dict[str, set[int]], gates_with: GatesWith
) -> None:
    bench, own_tests = job.bench, result.suite.path if result.suite else ""

    def describe(found: Hunt) -> str:
        if found.problem:
            return tr("No mutant was tried: {why}", why=found.problem)
        return tr("{count} of {tried} mutants survive", count=len(found.survivors), tried=found.tried)

    def hunted(step: str, only: list[int] | None = None) -> Hunt:
        def compute() -> Hunt:
            return hunt(bench.lab, _tested(job, result), lines, own_tests, only)

        return bench.team.audit.once(f"{bench.key}.{step}", Hunt, compute, describe, bench.task.key)

    first = hunted("mutants")
    if first.problem:
        strength.notes.append(describe(first))
        return
    alive = dict(first.survivors)
    strength.before = MutationScore(first.made, first.tried, first.tried - len(alive))
    is_cut_short = first.tried < first.made
    scores = [each.strength.before for each in job.history if each.strength and each.strength.before]
    was_asked = any(score.killed < score.tried for score in scores)
    if alive and not was_asked and _add_tests(job, result, strength, list(alive.values()), gates_with):
        second = hunted("survivors", list(alive))
        is_cut_short |= second.tried < len(alive)
        for place in set(list(alive)[: second.tried]) - dict(second.survivors).keys():
            del alive[place]
    strength.after = replace(strength.before, killed=first.tried - len(alive))
    strength.survivors = sorted(alive.values(), key=lambda each: (each.file, each.line))
    if is_cut_short:
        strength.notes.append(
            tr("Time ran out before every mutant was tried. Raise thorough.seconds in hive.json.")
        )


def _add_tests(
    job: Job, result: AttemptResult, strength: Strength, survivors: Sequence[Survivor], gates_with: GatesWith
) -> bool:
    """Ask the tester, and say whether any of its new tests were kept."""
    bench, tree, old = job.bench, job.base.store.tree(result.tree), result.suite
    if not (old and old.path.endswith(".py") and (offered := write_more_tests(bench, tree, survivors))):
        return False
    try:
        text = with_additions(tree.text(old.path), offered)
    except Weakening as why:
        strength.notes.append(_refusal(str(why)))
        return False
    unwanted = hollow_tests(old.path, text) - set(old.names)
    # One wrong test should not cost the others, so those that fail are cut out, once.
    for step in ("added", "added2"):
        text = without_tests(text, unwanted)
        names = declared_tests(old.path, text, bench.lab.recipe)
        if not (added := [name for name in names if name not in old.names]):
            return False
        suite = replace(old, entry=tree.store.store(text), names=names)
        gates = _gates_once(job, step, suite, gates_with)
        if not gates.failure:
            result.suite, result.gates, strength.added_tests = suite, gates, added
            result.tree = tree.overlay({suite.path: suite.entry}).sha
            return True
        unwanted = set(gates.failure.disputable)
        if step == "added2" or not unwanted or not unwanted <= set(added):
            strength.notes.append(_refusal(gates.failure.summary))
            break
        strength.notes += [
            tr(
                "The new {test} fails on the real code, and was not kept. Either of them may be wrong.",
                test=test,
            )
            for test in sorted(unwanted)
        ]
    return False


def _refusal(why: str) -> str:
    return tr("The tester's new tests were not kept: {why}", why=one_line(why, 200))


def _gates_once(job: Job, step: str, suite: Suite, gates_with: GatesWith) -> GateResult:
    def describe(gates: GateResult) -> str:
        if gates.failure:
            return tr("with the tester's new tests: {summary}", summary=gates.failure.summary)
        return tr("the tester's new tests pass")

    key, task = f"{job.bench.key}.{step}", job.bench.task.key
    return job.bench.team.audit.once(key, GateResult, lambda: gates_with(suite), describe, task)
