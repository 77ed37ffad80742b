"""The files that code adds to a finished project: how to run it, and what changed."""

import re
import shlex
import time
from contextlib import suppress

from hive.gates.dynamic.usage import Usage
from hive.gates.examples.rendering import with_examples
from hive.orchestrator.context import BuildContext, BuildSetup
from hive.orchestrator.delivery.usages import usages
from hive.orchestrator.preparation import prepare
from hive.recipes.checkouts import InstallError
from hive.recipes.dependencies import with_locks
from hive.recipes.folders import Folder, strings, table
from hive.recipes.stacks import Stack
from hive.roles.prompts import fenced
from hive.storage.records import Changes
from hive.workspace.trees import Tree


def finished_tree(context: BuildContext) -> tuple[Tree, list[Usage]]:
    """The project as it will be delivered, and the ways in which it might be run."""
    setup, checkpoint = prepare(context), context.checkpoint
    assembler = setup.assembler
    tree = assembler.with_commands(assembler.assemble(context.accepted_results()))
    tree, _ = with_examples(setup.environments.recipe, tree, setup.checks, assembler.origin)
    if not assembler.origin.entries and any(part.lock for part in setup.environments.recipe.parts):
        tree = tree.overlay(_first_locks(context, tree))
    ways = usages(setup, tree, checkpoint.launch)
    usage = ways[0].lines if ways else []
    files = {} if assembler.existing else {"README.md": _readme(setup, tree, usage, bool(checkpoint.launch))}
    if (
        checkpoint.version > 1
        and not assembler.existing
        and "CHANGELOG.md" not in tree.changes_since(assembler.origin)
    ):
        files["CHANGELOG.md"] = _changelog(context, tree.text("CHANGELOG.md"))
    return tree.with_files(files), ways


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
