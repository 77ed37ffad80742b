"""A checkout as a user has it: with the project's dependencies, and without its test tools.

The plain environment is made of links into the full one, which builds may share and which stays as it is.
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from hive.recipes.checkouts import Checkout
from hive.recipes.dev_packages import dev_only_entries, site_packages
from hive.recipes.recipe import Recipe
from hive.workspace.trees import Tree

_LONGEST_SCRIPT = 20_000


def without_test_tools(checkout: Checkout, recipe: Recipe, tree: Tree) -> Checkout:
    """It lasts until the checkout is next laid out."""
    for part in recipe.parts:
        full = checkout.at(part).installed
        if (packages := site_packages(full)) and (full / "pyvenv.cfg").is_file():
            plain = Path(tempfile.mkdtemp(dir=checkout.scratch, prefix="env-"))
            _link(full, packages, plain, dev_only_entries(packages, tree, part))
            envs = {label: _moved(env, full, plain) for label, env in checkout.part_envs.items()}
            checkout = replace(checkout, env=_moved(checkout.env, full, plain), part_envs=envs)
    return checkout


def _link(full: Path, packages: Path, plain: Path, left_out: set[str]) -> None:
    (plain_packages := plain / packages.relative_to(full)).mkdir(parents=True)
    (plain / "bin").mkdir()
    for entry in packages.iterdir():
        if entry.name not in left_out:
            (plain_packages / entry.name).symlink_to(entry)
    for entry in full.iterdir():
        if entry.name == "lib64":
            (plain / "lib64").symlink_to("lib")
        elif entry.name not in ("bin", "lib"):
            (plain / entry.name).symlink_to(entry)
    for program in full.glob("bin/*"):
        if f"bin/{program.name}" in left_out:
            continue
        copy, interpreter = plain / "bin" / program.name, os.fsencode(full / "bin/python")
        is_small = not program.is_symlink() and program.is_file() and program.stat().st_size < _LONGEST_SCRIPT
        # A script names its interpreter, which would bring the full environment back.
        if is_small and (script := program.read_bytes()).startswith(b"#!") and interpreter in script:
            copy.write_bytes(script.replace(interpreter, os.fsencode(plain / "bin/python")))
            copy.chmod(0o755)
        else:
            copy.symlink_to(program.resolve() if program.name.startswith("python") else program)


def _moved(env: dict[str, str], full: Path, plain: Path) -> dict[str, str]:
    moved = {"PATH": env["PATH"].replace(f"{full}/bin", f"{plain}/bin")}
    return env | moved | ({"VIRTUAL_ENV": str(plain)} if env.get("VIRTUAL_ENV") == str(full) else {})
