"""How often a file that had to change is among the first five of the map, and with a model in the Planner's plan.

python -m benchmarks.localisation CASES.json [--model NAME --base-url URL]

CASES.json is a list of {"repository": path, "parent": commit, "request": text, "files": [path, …]}.
The repositories are only read. So the Planner can search and read, but has no shell, and the request is its brief.
"""

import argparse
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat
from pathlib import Path

from hive.builds.budget import BuildBudget
from hive.builds.checkpoint import Options
from hive.orchestrator.providers import ModelPool
from hive.recipes.ecosystems import ecosystem
from hive.recipes.recipe import DETECTION, Recipe
from hive.recipes.stacks import choose_stack, load_stacks
from hive.repo.ranking import ranked_files
from hive.roles.context import RoleContext, Words
from hive.roles.models import RoleModels
from hive.roles.plan_basis import PlanBasis
from hive.roles.planner import make_plan
from hive.roles.policy import RolePolicy
from hive.roles.profiles import load_roles
from hive.roles.replies.objects import InvalidReply
from hive.roles.runner import RoleRunner
from hive.roles.services import Services
from hive.roles.working_copy import Workplace
from hive.settings.load import load_settings
from hive.storage.audit import Audit
from hive.storage.journal import Journal
from hive.storage.records import Brief
from hive.workspace.sandbox import UNCONFINED
from hive.workspace.trees import TreeStore


def place_of(case: dict, store: TreeStore) -> int:
    """The best place, counted from 1, of a file that had to change."""
    store.fetch(Path(case["repository"]), case["parent"])
    ranked = ranked_files(store.tree_of(case["parent"]), case["request"])
    return min((ranked.index(path) + 1 for path in case["files"] if path in ranked), default=len(ranked) + 1)


def planned_files(case: dict, store: TreeStore, options: Options, folder: Path) -> list[str]:
    settings, tree = load_settings(), store.tree_of(case["parent"])
    roles, journal = load_roles(settings), Journal(Audit(folder / "audit"))
    pool = ModelPool(settings, roles, options, BuildBudget(journal, settings.budget.tokens, None), print)
    stack = choose_stack(load_stacks(settings, print), "", tree, "")
    context = RoleContext(
        settings,
        roles,
        dict.fromkeys(roles, RolePolicy()),
        stack,
        Recipe((ecosystem(stack.ecosystem).defaults,), source=DETECTION),
        Words(case["request"]),
        Brief(name="change", summary="", requirements=["What the request asks for"], confirmed_by="--yes"),
        existing=True,
        origin=tree.sha,
        repository=case["repository"],
        start=case["parent"],
    )
    runner = RoleRunner(
        context, Services(journal, RoleModels(journal, pool.model_of), store, UNCONFINED, folder)
    )
    with suppress(InvalidReply):
        plan = make_plan(runner, Workplace(tree), PlanBasis(1, 1, tree, frozenset({1}), False), None, None)
        return [path for task in plan.tasks for path in task.files]
    return []


def summary(label: str, places: list[int]) -> str:
    counts = {first: sum(place <= first for place in places) for first in (1, 5, 10)}
    shares = (f"first {first}: {n}/{len(places)} ({n / len(places):.0%})" for first, n in counts.items())
    return f"{label}: {', '.join(shares)}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("--held-out", type=int, default=0, metavar="N", help="also report the last N apart")
    parser.add_argument("--model", default="", help="also ask the Planner")
    parser.add_argument("--base-url", default="")
    parser.add_argument("--jobs", type=int, default=8, help="plans to ask for at once")
    arguments = parser.parse_args()
    cases, options = (
        json.loads(arguments.cases.read_text()),
        Options(True, arguments.model, arguments.base_url),
    )
    places = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HIVE_CACHE_DIR"] = f"{folder}/cache"
        store = TreeStore(Path(folder, "store"))
        store.create()
        for number, case in enumerate(cases, 1):
            places.append(place_of(case, store))
            print(
                f"{number:3} place {places[-1]:4} {'miss' if places[-1] > 5 else '':4} {' '.join(case['files'])}"
            )
        folders = (Path(folder, str(number)) for number in range(len(cases)))
        with ThreadPoolExecutor(arguments.jobs) as pool:
            asked = cases if options.model else []
            plans = list(pool.map(planned_files, asked, repeat(store), repeat(options), folders))
    if plans:
        hits = [bool(set(plan) & set(case["files"])) for plan, case in zip(plans, cases, strict=True)]
        misses = [number for number, hit in enumerate(hits, 1) if not hit]
        print(
            f"In the plan: {sum(hits)}/{len(hits)}, of {sum(map(len, plans))} files planned. Missed: {misses}"
        )
    print(summary("All", places))
    if 0 < arguments.held_out < len(places):
        print(summary("For tuning", places[: -arguments.held_out]))
        print(summary("Held out", places[-arguments.held_out :]))


if __name__ == "__main__":
    main()
