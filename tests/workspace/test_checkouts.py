"""A checkout follows any tree, whatever a command did to it meanwhile."""

import random
import shutil

from hive.storage.records import RepositoryInfo
from hive.workspace.checkouts import Checkout
from hive.workspace.snapshots import snapshot

NAMES = ["a", "b/a", "b/c/d", "c", "c.txt", "made/own"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_it_holds_exactly_the_tree_and_the_products(tmp_path, tree_of):
    chance, outside = random.Random(1), tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_text("the user's")
    checkout = Checkout(tmp_path / "root", RepositoryInfo())
    checkout.lay_out(start := tree_of({"b/a": "0"}))
    (checkout.folder / "made").mkdir()
    (checkout.folder / "made/x").write_text("product")
    checkout.keep_products(start, lambda path: False)
    for turn in range(30):
        wanted = {name: str(chance.randrange(3)) for name in chance.sample(NAMES, 3)}
        checkout = Checkout(tmp_path / "root", RepositoryInfo())
        assert checkout.lay_out(tree_of(wanted))
        assert contents(checkout.folder) == wanted | {"made/x": "product"}
        shutil.rmtree(place := checkout.folder / "b", ignore_errors=True)
        place.symlink_to(outside) if turn % 2 else place.write_text("no folder")
        (checkout.folder / chance.choice(["a", "c", "made/stray"])).write_text("9")
    assert contents(outside) == {"a": "the user's"}


def test_a_product_that_is_changed_or_lost_is_damage_unless_it_is_an_output(tmp_path, tree_of):
    checkout, tree = Checkout(tmp_path / "root", RepositoryInfo()), tree_of({"a": ""})
    checkout.lay_out(tree)
    for name in ("dist", "packages"):
        (checkout.folder / name).mkdir()
        (checkout.folder / name / "x").touch()
    checkout.keep_products(tree, "dist/".__eq__)
    (checkout.folder / "dist/x").rename(checkout.folder / "dist/y")
    assert checkout.lay_out(tree) and (checkout.folder / "dist/y").exists()
    (checkout.folder / "packages/x").unlink()
    assert not checkout.lay_out(tree)


def test_a_snapshot_that_skips_untouched_files_sees_folders_that_changed_places(tmp_path, tree_of):
    checkout, tree = (
        Checkout(tmp_path / "root", RepositoryInfo()),
        tree_of({"a/x": "1", "b/x": "2", "c": "3", "d": "4"}),
    )
    checkout.lay_out(tree)
    for old, new in ("at", "ba", "tb"):
        (checkout.folder / old).rename(checkout.folder / new)
    (checkout.folder / "c").write_text("5")
    assert list(snapshot(checkout.folder, tree, (), since=checkout.laid_out)[0].changes_since(tree)) == [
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
