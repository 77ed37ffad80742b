"""Declaring packages where the project keeps them, and refreshing its lock files with its own tool."""

from collections.abc import Sequence

from hive.recipes.checkouts import InstallError
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Environments
from hive.recipes.folders import Folder
from hive.recipes.recipe import Part
from hive.repo.editor import Editor
from hive.workspace.trees import FILE, Tree


def with_packages(
    environments: Environments, tree: Tree, files: Sequence[str], runtime: Sequence[str], dev: Sequence[str]
) -> Tree:
    """The tree with these packages declared for the part that the `files` are in. Raises InstallError."""
    part = environments.recipe.part_for(files)
    language = ecosystem(part.ecosystem)
    for entries, command, is_dev in ((runtime, part.add, False), (dev, part.add_dev or part.add, True)):
        if entries and command:
            tree = _after(environments, tree, part, command, entries, member=_member(tree, part, files))
        elif entries:
            member = _member(tree, part, files) if language.declares_in_members else "."
            folder = Folder(tree, part.folder if member == "." else part.rooted(member))
            try:
                edited = language.with_packages(folder, entries, dev=is_dev)
            except ValueError as error:
                raise InstallError(str(error)) from error
            tree = Editor().with_files(tree, {folder.rooted(path): text for path, text in edited.items()})
    return tree


def with_locks(environments: Environments, tree: Tree, origin: Tree, *, create: bool = False) -> Tree:
    """A project that keeps no lock file gets none, unless it is to `create` them. Raises InstallError."""
    changed = tree.changes_since(origin)
    for part in environments.recipe.parts:
        # A lock file that is a manifest too, as go.sum is, cannot be done without.
        is_needed = create or set(part.lock_files) & set(part.manifests)
        is_locked = is_needed or any(map(part.is_lock_file, tree.entries))
        if part.lock and is_locked and any(map(part.is_manifest, changed)):
            tree = _after(environments, tree, part, part.lock, (), create=create)
    return tree


def _after(
    environments: Environments,
    tree: Tree,
    part: Part,
    command: str,
    arguments: Sequence[str],
    *,
    member: str = ".",
    create: bool = False,
) -> Tree:
    """The tree with what this command did to the manifests, and nothing else that it did."""
    with environments.check_out(tree) as checkout:
        environments.online(checkout, part).install(command, *arguments, MEMBER=member)
        # A file that is named outright may be new, as go.sum is with the first dependency.
        named = [
            *(each for each in part.manifests if each.startswith("/")),
            *(part.lock_files if create else ()),
        ]
        paths = {*part.manifests_in(tree.entries), *(part.rooted(each.lstrip("/")) for each in named)}
        kept = {
            path: (checkout.folder / path).read_bytes()
            for path in paths
            if checkout.holds(checkout.folder / path)
        }
    changed = {path: data for path, data in kept.items() if data != tree.content(path)}
    regular = (path for path in changed if tree.entries.get(path, FILE).startswith("100"))
    return tree.overlay(
        {path: tree.store.store(changed[path], tree.entries.get(path, FILE).split()[0]) for path in regular}
    )


def _member(tree: Tree, part: Part, files: Sequence[str]) -> str:
    """In a workspace, the folder of the package that the first of these files belongs to."""
    markers = ecosystem(part.ecosystem).markers
    first = next((path for path in files if path and part.holds(path)), "")
    inner = (folder for folder in Folder(tree, first).parents if len(folder.path) > len(part.folder))
    return next((part.local(folder.path) for folder in inner if folder.first(*markers)), ".")
