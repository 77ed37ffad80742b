"""Reading back only what the kernel says was touched gives the same tree as reading everything."""

import random
import subprocess
import sys

import pytest

from hive.workspace.snapshots import passed_over, snapshot
from hive.workspace.watching import Watcher

COMMANDS = [
    "echo {n} >> a/x",
    "mkdir -p n{n}/deep && echo {n} > n{n}/deep/y",
    "mv a b{n} && mkdir a",
    "mv b* a/",
    "rm -rf a/b*",
    "chmod +x top",
    "echo {n} > top.new && mv top.new top",
    "ln -s top link{n}",
    "for each in n*/deep b*/c; do echo {n} > $each/z; done",
    "mkdir -p cache && echo {n} > cache/z",
    "rm -rf a && ln -s .. a",
    "rm a && mkdir a",
]


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
@pytest.mark.parametrize("seed", range(3))
def test_any_commands(seed, tree_of, tmp_path):
    tree, folder = tree_of({"a/x": "x\n", "a/c/w": "w\n", "top": "t\n"}), tmp_path / "outer/tree"
    tree.checkout(folder)
    watcher, chance, unsettled = (
        Watcher(folder, passed_over(tree, ["cache/"], ())),
        random.Random(seed),
        set(),
    )
    assert watcher.touched() == set()
    for number in range(15):
        subprocess.run(
            ["sh", "-c", chance.choice(COMMANDS).format(n=number)], cwd=folder, capture_output=True
        )
        only = watcher.touched() | unsettled
        whole, (tree, refusals) = (
            snapshot(folder, tree, ["cache/"])[0],
            snapshot(folder, tree, ["cache/"], only=only),
        )
        unsettled = only if refusals else set()
        assert tree.entries == whole.entries
    watcher.close()
