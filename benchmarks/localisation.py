"""How often a file that had to change is among the first five of the map. No model is asked.

python -m benchmarks.localisation CASES.json

CASES.json is a list of {"repository": path, "parent": commit, "request": text, "files": [path, …]}.
The repositories are only read.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from hive.repo.ranking import ranked_files
from hive.workspace.trees import TreeStore


def place_of(case: dict, store: TreeStore) -> int:
    """The best place, counted from 1, of a file that had to change."""
    store.fetch(Path(case["repository"]), case["parent"])
    ranked = ranked_files(store.tree_of(case["parent"]), case["request"])
    return min((ranked.index(path) + 1 for path in case["files"] if path in ranked), default=len(ranked) + 1)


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
    arguments = parser.parse_args()
    places = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HIVE_CACHE_DIR"] = f"{folder}/cache"
        store = TreeStore(Path(folder, "store"))
        store.create()
        for number, case in enumerate(json.loads(arguments.cases.read_text()), 1):
            places.append(place_of(case, store))
            print(
                f"{number:3} place {places[-1]:4} {'miss' if places[-1] > 5 else '':4} {' '.join(case['files'])}"
            )
    print(summary("All", places))
    if 0 < arguments.held_out < len(places):
        print(summary("For tuning", places[: -arguments.held_out]))
        print(summary("Held out", places[-arguments.held_out :]))


if __name__ == "__main__":
    main()
