"""How much of a change the tests run, and how many deliberate bugs in it they notice."""

import os
import re
import time
from collections.abc import Collection, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct, structs

from hive.gates.dynamic.nearby import nearby_tests
from hive.gates.strength.mutants import mutants_of
from hive.gates.strength.trials import Trial
from hive.i18n import english
from hive.recipes.checkouts import Checkout, InstallError
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Environments
from hive.recipes.recipe import Recipe
from hive.recipes.runner import PartRunner
from hive.storage.records import Survivor
from hive.text import one_line
from hive.workspace.trees import Tree

Lines = Mapping[str, Collection[int]]


class Coverage(Struct):
    total: int = 0
    uncovered: dict[str, list[int]] = {}
    problem: str = ""

    @property
    def covered(self) -> int:
        return self.total - sum(map(len, self.uncovered.values()))


class Hunt(Struct):
    made: int = 0
    tried: int = 0
    survivors: list[tuple[int, Survivor]] = []  # each with its place in the order of trial
    problem: str = ""


def measure_coverage(environments: Environments, tree: Tree, lines: Lines) -> Coverage:
    """The part's `coverage` command wraps its tests, and leaves an LCOV file."""
    recipe = environments.recipe
    part = recipe.part_for(lines)
    # A stack's packages are in the tree's manifest by now.
    packages = () if recipe.is_stack else part.coverage_packages
    tools = [f"{ecosystem(part.ecosystem).registry}:{each}" for each in packages]
    try:
        with environments.set_up(tree) as checkout:
            listing, report = checkout.scratch / "changed.list", checkout.scratch / "coverage/lcov.info"
            changed = "".join(f"{part.local(path)}\0" for path in lines if part.holds(path))
            listing.write_bytes(os.fsencode(changed))
            variables = {"TEST": part.test, "CHANGED_LIST": str(listing), "LCOV": str(report)}
            equipped = environments.with_tools(checkout, tools, tree)
            measuring = _with_coverage_py(equipped.with_variables(**variables))
            covering = structs.replace(part, test=part.coverage)
            run = PartRunner(measuring, Recipe((covering,), source=recipe.source), covering, tree).run(None)
            if run.problem or not checkout.holds(report):
                return Coverage(problem=one_line(f"{run.problem} {run.output[-200:]}", 300))
            lcov = report.read_text("utf-8", "replace").replace(f"{checkout.folder / part.folder}/", "")
            hits = {part.rooted(path): each for path, each in _read_lcov(lcov).items()}
    except InstallError as error:
        return Coverage(problem=one_line(str(error), 300))
    counted = {path: sorted(hits.get(path, {}).keys() & set(lines[path])) for path in lines}
    missed = {path: [number for number in counted[path] if not hits[path][number]] for path in counted}
    return Coverage(sum(map(len, counted.values())), {path: missed[path] for path in missed if missed[path]})


def _with_coverage_py(checkout: Checkout) -> Checkout:
    """Lend HIVE's own copy, so that the project's environment stays as it will be delivered."""
    if not ((spec := find_spec("coverage")) and spec.origin):
        return checkout
    package = Path(spec.origin).resolve().parent
    return checkout.with_programs([], (package,)).with_variables(COVERAGE_PY=str(package))


def _read_lcov(text: str) -> dict[str, dict[int, bool]]:
    hits: dict[str, dict[int, bool]] = {}
    for record in text.split("end_of_record"):
        if file := re.search(r"^SF:(?:\./)?(.*)", record, re.MULTILINE):
            seen = hits.setdefault(file[1], {})
            for number, count in re.findall(r"^DA:(\d{1,9}),(\d+)", record, re.MULTILINE):
                seen[int(number)] = seen.get(int(number), False) or count != "0"
    return hits


def hunt(
    environments: Environments, tree: Tree, lines: Lines, own_tests: str, only: Sequence[int] | None = None
) -> Hunt:
    """Try mutants until time runs out. `only` names earlier survivors, which face just `own_tests`."""
    deadline = time.monotonic() + environments.settings.thorough.seconds
    made = [mutant for path, text in tree.texts(lines) for mutant in mutants_of(path, text, lines[path])]
    made.sort(key=lambda mutant: mutant.rank)  # every line has its turn before any has a second
    result = Hunt(made=len(made))
    if not made:
        return result
    others = [path for path in tree.entries if environments.recipe.is_test(path) and path != own_tests]
    others = others if environments.recipe.is_stack else nearby_tests(environments.recipe, tree, lines, ())
    # The task's own tests kill most, and are quick.
    selections = [[own_tests]] * bool(own_tests) + [[own_tests, *others]] * bool(others and only is None)
    with environments.set_up(tree) as checkout:
        judges = [Trial(environments, checkout, tree, selection) for selection in selections]
        if not any(judge.passing for judge in judges):
            result.problem = english("no test passes on the real code")
            return result
        for place in range(len(made)) if only is None else only:
            if time.monotonic() > deadline:
                break
            result.tried += 1
            if not any(judge.notices(made[place].file, made[place].source().encode()) for judge in judges):
                result.survivors.append((place, made[place].as_survivor()))
    return result
