"""The files that code adds to a finished project: how to run it, and what changed."""

import ast
import re
import shlex
import time
from contextlib import suppress

from hive.gates.dynamic.launch import readme_command
from hive.gates.examples.rendering import with_examples
from hive.gates.static.python import Function, parse
from hive.orchestrator.context import BuildContext, BuildSetup
from hive.orchestrator.preparation import prepare
from hive.recipes.checkouts import InstallError
from hive.recipes.dependencies import with_locks
from hive.recipes.folders import Folder, strings, table
from hive.recipes.manifests import module_name, python_scripts
from hive.recipes.stacks import Stack
from hive.roles.prompts import fenced
from hive.storage.records import Changes
from hive.workspace.trees import Tree


def finished_tree(context: BuildContext) -> tuple[Tree, list[str]]:
    """The project as it will be delivered, and the lines that show how to run it."""
    setup, checkpoint = prepare(context), context.checkpoint
    assembler = setup.assembler
    tree = assembler.with_commands(assembler.assemble(context.accepted_results()))
    tree, _ = with_examples(setup.environments.recipe, tree, setup.checks, assembler.origin)
    if not assembler.origin.entries and any(part.lock for part in setup.environments.recipe.parts):
        tree = tree.overlay(_first_locks(context, tree))
    usage = _usage(context, setup, tree)
    files = {} if assembler.existing else {"README.md": _readme(setup, tree, usage, bool(checkpoint.launch))}
    if (
        checkpoint.version > 1
        and not assembler.existing
        and "CHANGELOG.md" not in tree.changes_since(assembler.origin)
    ):
        files["CHANGELOG.md"] = _changelog(context, tree.text("CHANGELOG.md"))
    return tree.with_files(files), usage


def test_commands(stack: Stack, tree: Tree) -> list[str]:
    """`pip install .` brings no development package, so the line that installs pytest names them too."""
    groups = table(Folder(tree).toml("pyproject.toml"), "dependency-groups")
    packages = dict.fromkeys(
        ["pytest", *(entry for entries in groups.values() for entry in strings(entries))]
    )
    return [
        f"pip install {shlex.join(packages)}" if line == "pip install pytest" else line
        for line in stack.readme_test
    ]


def _first_locks(context: BuildContext, tree: Tree) -> Changes:
    """A new project's tasks work without lock files, which they could not merge."""
    setup = prepare(context)

    def lock() -> Changes:
        with suppress(InstallError):  # the fresh copy then fails to install, and says why
            return with_locks(setup.environments, tree, setup.assembler.origin, create=True).changes_since(
                tree
            )
        return {}

    return context.journal.once(f"p{context.checkpoint.plan}.locks", Changes, lock, lambda _: "")


def _usage(context: BuildContext, setup: BuildSetup, tree: Tree) -> list[str]:
    checks = setup.checks
    if launch := context.checkpoint.launch:
        return [launch.command]
    if checks.sessions:
        return [step.source for step in checks.sessions[-1][:3]]
    if launch := readme_command(tree.text("README.md")):
        return [launch.command]
    if checks.path in tree:
        first = tree.text(checks.path).partition("def test_example_1():")[2].partition("\n\n\n")[0]
        imports = re.findall(r"^    ((?:from|import) .*)", first, re.MULTILINE)
        proof = next(at for at, example in enumerate(checks.python) if example.proves)
        steps = [*imports, *(example.source for example in checks.python[: proof + 1])]
        want = checks.python[proof].want
        return ["python", *(f">>> {step}" for step in dict.fromkeys(steps)), *([want] if want else [])]
    if "pyproject.toml" in setup.assembler.stack.manifests and (scripts := python_scripts(tree)):
        return list(scripts)[:3]
    return _entry_points(setup, tree)


def _entry_points(setup: BuildSetup, tree: Tree) -> list[str]:
    changed = tree.changes_since(setup.assembler.origin)
    imports = []
    for path, text in tree.texts(
        path for path in changed if path.endswith(".py") and not setup.environments.recipe.is_test(path)
    ):
        if re.search(r"^if __name__ == .__main__.:", text, re.MULTILINE):
            return [f"python {path}"]
        body = module.body if (module := parse(text)) else []
        if names := [
            n.name for n in body if isinstance(n, Function | ast.ClassDef) and not n.name.startswith("_")
        ]:
            imports.append(f">>> from {module_name(path)} import {', '.join(names[:8])}")
    return ["python", *imports[:5]] if imports else []


def _readme(setup: BuildSetup, tree: Tree, usage: list[str], was_launched: bool) -> str:
    """A task's README stays as it is, apart from gaining whatever section it lacks."""
    stack, brief = setup.assembler.stack, setup.assembler.brief
    test = test_commands(stack, tree)
    text = tree.text("README.md").rstrip()
    has_commands = "```" in text or "\n    " in text
    sections = [text or f"# {brief.name}\n\n{brief.summary}"]
    if stack.readme_install and not has_commands:
        sections.append("## Install\n\n" + fenced("\n".join(stack.readme_install), "sh"))
    if usage and (not has_commands or (was_launched and usage[0] not in text)):
        is_session = usage[0] == "python"
        sections.append("## Run\n\n" + fenced("\n".join(usage[is_session:]), "pycon" if is_session else "sh"))
    if test and not re.search(r"\b(pytest|(npm|cargo|go|make|mvn)( -\S+)* test|unittest)\b", text):
        sections.append("## Test\n\n" + fenced("\n".join(test), "sh"))
    return "\n\n".join(sections) + "\n" if len(sections) > 1 or not text else tree.text("README.md")


def _changelog(context: BuildContext, text: str) -> str:
    brief = prepare(context).assembler.brief
    day = time.strftime("%Y-%m-%d", time.localtime(context.checkpoint.versions[-1].asked))
    entry = f"## Version {brief.version} ({day})\n\n" + "".join(f"- {line}\n" for line in brief.requirements)
    head, marker, rest = (text or "# Changelog\n").partition("\n## ")
    return f"{head.rstrip()}\n\n{entry}{marker}{rest}"
