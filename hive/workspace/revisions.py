"""Reading a commit, or the working files, of the user's repository into a store. Nothing there is changed."""

import os
from pathlib import Path

from hive.errors import UsageError
from hive.i18n import tr
from hive.workspace.git import GitError, git, git_bytes
from hive.workspace.trees import EXECUTABLE, FILE, LINK, Tree, TreeStore


def commit_named(repository: Path, name: str) -> str:
    try:
        return git(
            repository,
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            f"{name}^{{commit}}",
            as_user=True,
        )
    except (GitError, ValueError):
        raise UsageError(
            tr(
                "{path} has no commit or branch {name!r}. Check the name, or fetch it first.",
                path=repository,
                name=name,
            )
        ) from None


def fork_point(repository: Path, base: str, head: str) -> str:
    """What the base has gained since is no part of the change."""
    try:
        return git(repository, "merge-base", base, head, as_user=True)
    except GitError:
        return base  # as in a shallow clone


def working_tree(store: TreeStore, repository: Path, head: str) -> Tree:
    """The commit `head` with the uncommitted edits, and the new files that are not ignored."""
    store.fetch(repository, head)
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    changes: dict[str, str | None] = {}
    for line in git_bytes(repository, "status", *options, as_user=True).split(b"\0")[:-1]:
        file = repository / (path := os.fsdecode(line[3:]))
        if file.is_symlink():
            changes[path] = store.store(os.fsencode(file.readlink()), LINK)
        elif file.is_file():
            changes[path] = store.store(
                file.read_bytes(), EXECUTABLE if file.stat().st_mode & 0o100 else FILE
            )
        elif not path.endswith("/"):  # which is another repository
            changes[path] = None
    return store.tree_of(head).overlay(changes)
