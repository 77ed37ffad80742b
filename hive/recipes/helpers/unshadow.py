"""Runs in a project's environment, once the project itself has been installed there.

The installation is wanted for its metadata, its dependencies and whatever its build generates. A cached
environment outlives the tree that it was made from, so there the copied sources must go: they would
answer for a module that has since been changed or deleted.
"""

import json
import os
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

_HOOK = '''
import os, sys
from importlib.machinery import PathFinder

tree = os.environ.get("TREE")
sys.path[:0] = [os.path.join(tree, root) for root in {roots!r} if tree]


class Generated:
    """Finds what the build added to a package that is imported from the tree, such as _version.py."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        package = name.split(".")[:-1]
        if package and package[0] in {packages!r}:
            return PathFinder.find_spec(name, [os.path.join(os.path.dirname(__file__), *package)])


sys.meta_path.append(Generated)
'''


def unshadow(tree: Path, site_packages: Path, *, is_cached: bool) -> None:
    # The shallowest comes last, and so wins. Builds leave copies in build/.
    sources = sorted((path.relative_to(tree).parts for path in tree.rglob("*")), key=len, reverse=True)
    root_of = {parts[at:]: parts[:at] for parts in sources if parts[0] != "build" for at in range(len(parts))}
    roots, packages = set(), set()
    for distribution in metadata.distributions(path=[str(site_packages)]):
        if json.loads(distribution.read_text("direct_url.json") or "{}").get("url") in _urls(tree):
            for file in distribution.files or ():
                packages.add(file.parts[0])
                if is_cached and file.parts in root_of:
                    roots.add("/".join(root_of[file.parts]))
                    (site_packages / file).unlink()
    hook = _HOOK.format(roots=sorted(roots), packages=sorted(filter(str.isidentifier, packages)))
    (site_packages / "_project_tree.py").write_text(hook, encoding="utf-8")
    (site_packages / "_project_tree.pth").write_text("import _project_tree\n", encoding="utf-8")


def _urls(tree: Path) -> tuple[str, str]:
    return tree.as_uri(), f"file://{tree}"


if __name__ == "__main__":
    unshadow(Path(sys.argv[1]), Path(sysconfig.get_path("purelib")), is_cached=bool(os.environ.get("CACHED")))
