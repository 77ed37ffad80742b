"""The commands that installing a project would give, for a copy that is not installed."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from hive.recipes.manifests import node_scripts, python_scripts
from hive.recipes.recipe import Part
from hive.workspace.trees import Tree

_PYTHON = """#!/bin/sh
exec python -c 'import sys, {module}; sys.argv[0] = "{name}"; sys.exit({module}.{function}())' "$@"
"""
# As with `npm link`, the file needs a #! line of its own.
_NODE = """#!/bin/sh
chmod +x {path} && exec {path} "$@"
"""


def shims(stack: Part, tree: Tree, folder: Path) -> Iterator[tuple[str, str]]:
    """Each command's name and script."""
    if "package.json" in stack.manifests:
        for name, path in node_scripts(tree).items():
            yield name, _NODE.format(path=shlex.quote(f"{folder}/{path}"))
    if "pyproject.toml" in stack.manifests:
        for name, target in python_scripts(tree).items():
            module, function = target.split(":")
            yield name, _PYTHON.format(name=name, module=module, function=function)
