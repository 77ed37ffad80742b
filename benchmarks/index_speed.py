"""How long the index, search, outline and map take in a large repository.

python -m benchmarks.index_speed [REPOSITORY]

Without a repository, two are generated: 500,000 lines in five languages, and 20,000 small files.
"""

import os
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hive.repo.index import indexed
from hive.repo.map import project_map
from hive.tools.explore import ExploreToolkit
from hive.workspace.git import git
from hive.workspace.trees import Tree, TreeStore

INDENTED = """\
    def {name}(self, item):
        "Find the {a} of a {b}."
        {a} = {b}(item, 3)
        if {a} > item.{c}:
            log("cannot {b} the {c}")
            return {c}({a})
        for each in item.{a}:
            self.{b}(each)
        return {a} + item.{b}

"""
BRACED = """\
// Find the {a}.
%s {{
  %s {a} = {b}(item, 3);
  if ({a} > item.{c}) {{
    log("cannot {b} the {c}");
    return {c}({a});
  }}
  return {a} + item.{b};
}}

"""
# For each suffix: a file, and a definition of ten lines.
TEMPLATES = {
    "py": ("class Holder:\n%s", INDENTED),
    "ts": ("%s", BRACED % ("export function {name}(item: Item): number", "const")),
    "go": ("package main\n%s", BRACED % ("func (h *Holder) {name}(item Item) int", "var")),
    "rs": ("impl Holder {\n%s}\n", BRACED % ("pub fn {name}(item: Item) -> u32", "let")),
    "java": ("class Holder {\n%s}\n", BRACED % ("int {name}(Item item)", "int")),
}


def generate(store: TreeStore, files: int, definitions: int) -> Tree:
    chance = random.Random(0)
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    words = ["".join(chance.choices(syllables, k=3)) for _ in range(5000)]
    stream = ["commit refs/heads/generated\ncommitter B <b@localhost> 0 +0000\ndata 0\n"]
    for number in range(files):
        suffix, (frame, definition) = list(TEMPLATES.items())[number % len(TEMPLATES)]
        picks = (chance.sample(words, 4) for _ in range(definitions))
        text = frame % "".join(definition.format(name=f"{a}_{d}", a=a, b=b, c=c) for a, b, c, d in picks)
        path = f"src/{words[number % 40]}/{words[number % 13]}/{chance.choice(words)}{number}.{suffix}"
        stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    git(store.folder, "fast-import", "--quiet", stdin="".join(stream).encode())
    return store.tree_of("generated")


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(label: str, action: Callable[[], object], times: int = 5) -> None:
    walls, cpus = [], []
    for _ in range(times):
        wall, cpu = time.perf_counter(), cpu_seconds()
        action()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(f"  {label:32} wall {wall:6.3f} s   CPU {cpu:6.3f} s   load {os.getloadavg()[0]:.1f}")


def measure_map(tree: Tree, label: str, times: int = 3) -> None:
    # A new Tree each time, so that only the index on disk is warm.
    request = 'Saving fails with "cannot open the item" when find_holder returns nothing'
    measure(label, lambda: project_map(Tree(tree.store, tree.sha), request, 12_000), times)


def measure_tools(tree: Tree) -> None:
    lines = sum(text.count("\n") for _, text in tree.texts(tree.entries) if "\0" not in text)
    print(f"{len(tree.entries):,} files, {lines:,} lines")
    measure("first index", lambda: sum(1 for _ in indexed(tree, tree.entries)), times=1)
    path, entry = max(indexed(tree, tree.entries), key=lambda item: len(item[1].symbols))
    name, tools = entry.symbols[-1].short_name, ExploreToolkit(lambda: tree)
    measure("search, rare word", partial(tools.search, name))
    measure("search, common word", partial(tools.search, "return"))
    measure("search, regex", partial(tools.search, r"(?i)cannot \w+ the [a-d]"))
    measure("find_symbol", partial(tools.find_symbol, name))
    measure("outline, file", partial(tools.outline, path))
    measure("outline, folder", partial(tools.outline, path.rpartition("/")[0]))
    measure_map(tree, "map, warm")
    measure_map(tree.with_files({path: tree.text(path) + "\n"}), "map, after one edit", times=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HIVE_CACHE_DIR"] = f"{folder}/cache"
        large, wide = TreeStore(Path(folder, "large")), TreeStore(Path(folder, "wide"))
        large.create()
        if sys.argv[1:]:
            commit = git(Path(sys.argv[1]), "rev-parse", "HEAD", as_user=True)
            large.fetch(Path(sys.argv[1]), commit)
            measure_tools(large.tree_of(commit))
            return
        measure_tools(generate(large, 2000, 25))
        wide.create()
        tree = generate(wide, 20_000, 3)
        print(f"{len(tree.entries):,} files")
        measure_map(tree, "map, cold", times=1)
        measure_map(tree, "map, warm")


if __name__ == "__main__":
    main()
