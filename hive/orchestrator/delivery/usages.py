"""The ways in which a finished project might be run, best first. The last check shows the first that works."""

import ast
import re
import shlex
from collections.abc import Iterator

from hive.gates.dynamic.launch import readme_command
from hive.gates.dynamic.usage import Usage
from hive.gates.examples.reading import UserChecks
from hive.gates.static.imports import is_for_developers
from hive.gates.static.python import Function, parse
from hive.orchestrator.context import BuildSetup
from hive.recipes.manifests import module_name, python_scripts
from hive.storage.records import Launch
from hive.workspace.trees import Tree

_STATIC_SITE = Usage("page", ("python3 -m http.server 8000 --bind 127.0.0.1",), url="http://127.0.0.1:8000/")
# With any of these, index.html needs a server or a bundler of its own.
_NOT_STATIC = re.compile(r'\{[{%]|\.(tsx?|jsx)"|"(start|dev|serve)"\s*:|\.listen\(|createServer\(')


def usages(setup: BuildSetup, tree: Tree, launch: Launch | None) -> list[Usage]:
    if launch:
        return [Usage("plan", (launch.command,))]
    if sessions := setup.checks.sessions:
        steps = sessions[-1][:3]
        return [
            Usage("session", tuple(step.source for step in steps), "\n".join(step.want for step in steps))
        ]
    found = []
    # An existing project's README and programs are not this work's to answer for.
    if not setup.assembler.existing and (written := readme_command(tree.text("README.md"))):
        found.append(Usage("command", (written.command,), url=written.url))
    if setup.checks.path in tree:
        found.append(_first_example(setup.checks, tree))
    sources = dict(tree.texts(_own_modules(setup, tree)))
    found += [Usage("command", (command,)) for command in _programs(setup, tree, sources)][:3]
    if not found and not setup.assembler.existing and (imports := tuple(_imports(setup, sources))[:5]):
        found.append(Usage("prompt", imports))
    return list(dict.fromkeys([*found, *([_STATIC_SITE] if _is_static_site(setup, tree) else [])]))


def _first_example(checks: UserChecks, tree: Tree) -> Usage:
    first = tree.text(checks.path).partition("def test_example_1():")[2].partition("\n\n\n")[0]
    imports = re.findall(r"^    ((?:from|import) .*)", first, re.MULTILINE)
    proof = next(at for at, example in enumerate(checks.python) if example.proves)
    steps = [example.source for example in checks.python[: proof + 1] if example.source not in imports]
    return Usage("prompt", (*dict.fromkeys(imports), *steps), checks.python[proof].want)


def _own_modules(setup: BuildSetup, tree: Tree) -> Iterator[str]:
    recipe, origin = setup.environments.recipe, setup.assembler.origin
    for path in tree.changes_since(origin):
        is_old = setup.assembler.existing and path in origin
        if path.endswith(".py") and not (is_old or recipe.is_test(path) or is_for_developers(path)):
            yield path


def _programs(setup: BuildSetup, tree: Tree, sources: dict[str, str]) -> Iterator[str]:
    assembler = setup.assembler
    if "pyproject.toml" in assembler.stack.manifests and (scripts := python_scripts(tree)):
        old = assembler.origin.text("pyproject.toml") if assembler.existing else ""
        yield from (name for name, target in scripts.items() if target not in old)
        return
    for path, text in sources.items():
        if re.search(r"^if __name__ == .__main__.:", text, re.MULTILINE) or path.endswith("/__main__.py"):
            # Started by its path, a package's module could not import its neighbours.
            module = _importable(setup, path).removesuffix(".__main__")
            in_package = "/" in path and f"{path.rpartition('/')[0]}/__init__.py" in tree
            yield f"python -m {module}" if module and in_package else f"python {shlex.quote(path)}"


def _importable(setup: BuildSetup, path: str) -> str:
    name = module_name(setup.environments.recipe.part_for([path]).local(path))
    return name if all(map(str.isidentifier, name.split("."))) else ""


def _imports(setup: BuildSetup, sources: dict[str, str]) -> Iterator[str]:
    for path, text in sources.items():
        body = module.body if (module := parse(text)) else []
        names = [
            n.name for n in body if isinstance(n, Function | ast.ClassDef) and not n.name.startswith("_")
        ]
        if names and (name := _importable(setup, path)):
            yield f"from {name} import {', '.join(names[:8])}"


def _is_static_site(setup: BuildSetup, tree: Tree) -> bool:
    if "index.html" not in tree or (setup.assembler.existing and "index.html" in setup.assembler.origin):
        return False
    code = [path for path in tree.entries if not setup.environments.recipe.is_test(path)]
    if any(path.endswith((".py", ".go", ".rs", ".java", ".ts", ".tsx")) for path in code):
        return False
    texts = tree.texts(path for path in code if path.endswith(("index.html", "package.json", ".js", ".mjs")))
    return not any(_NOT_STATIC.search(text) for _, text in texts)
