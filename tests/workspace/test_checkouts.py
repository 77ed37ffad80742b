"""A checkout follows any tree, whatever a command did to it meanwhile."""

import random
import shutil

from hive.storage.records import RepositoryInfo
from hive.workspace.snapshots import snapshot
from hive.workspace.worktrees import WorkTree

NAMES = ["a", "b/a", "b/c/d", "c", "c.txt", "made/own"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_it_holds_exactly_the_tree_and_the_products(tmp_path, tree_of):
    chance, outside = random.Random(1), tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_text("the user's")
    worktree = WorkTree(tmp_path / "root", RepositoryInfo())
    worktree.lay_out(start := tree_of({"b/a": "0"}))
    (worktree.folder / "made").mkdir()
    (worktree.folder / "made/x").write_text("product")
    worktree.keep_products(start, lambda path: False)
    for turn in range(30):
        wanted = {name: str(chance.randrange(3)) for name in chance.sample(NAMES, 3)}
        worktree = WorkTree(tmp_path / "root", RepositoryInfo())
        assert worktree.lay_out(tree_of(wanted))
        assert contents(worktree.folder) == wanted | {"made/x": "product"}
        shutil.rmtree(place := worktree.folder / "b", ignore_errors=True)
        place.symlink_to(outside) if turn % 2 else place.write_text("no folder")
        (worktree.folder / chance.choice(["a", "c", "made/stray"])).write_text("9")
    assert contents(outside) == {"a": "the user's"}


def test_a_product_that_is_changed_or_lost_is_damage_unless_it_is_an_output(tmp_path, tree_of):
    worktree, tree = WorkTree(tmp_path / "root", RepositoryInfo()), tree_of({"a": ""})
    worktree.lay_out(tree)
    for name in ("dist", "packages"):
        (worktree.folder / name).mkdir()
        (worktree.folder / name / "x").touch()
    worktree.keep_products(tree, "dist/".__eq__)
    (worktree.folder / "dist/x").rename(worktree.folder / "dist/y")
    assert worktree.lay_out(tree) and (worktree.folder / "dist/y").exists()
    (worktree.folder / "packages/x").unlink()
    assert not worktree.lay_out(tree)


def test_a_snapshot_that_skips_untouched_files_sees_folders_that_changed_places(tmp_path, tree_of):
    worktree, tree = (
        WorkTree(tmp_path / "root", RepositoryInfo()),
        tree_of({"a/x": "1", "b/x": "2", "c": "3", "d": "4"}),
    )
    worktree.lay_out(tree)
    for old, new in ("at", "ba", "tb"):
        (worktree.folder / old).rename(worktree.folder / new)
    (worktree.folder / "c").write_text("5")
    assert list(snapshot(worktree.folder, tree, (), since=worktree.laid_out)[0].changes_since(tree)) == [
        "a/x",
        "b/x",
        "c",
    ]


def test_a_snapshot_obeys_the_gitignore_of_each_folder(tmp_path, tree_of):
    tree = tree_of({"web/.gitignore": "/out\n*.tmp\n!keep.tmp\n"})
    tree.checkout(folder := tmp_path / "tree")
    for name in ("out", "a.tmp", "web/out", "web/a.tmp", "web/keep.tmp"):
        (folder / name).touch()
    assert list(snapshot(folder, tree, ())[0].changes_since(tree)) == ["a.tmp", "out", "web/keep.tmp"]
