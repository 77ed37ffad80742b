"""Tasks in SWE-bench's format, and their repositories as they stood at the base commit."""

import json
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from hive.workspace.git import GitError, git, git_bytes
from hive.workspace.trees import Tree, TreeStore


class Instance(msgspec.Struct):
    instance_id: str
    repo: str
    base_commit: str
    problem_statement: str
    test_patch: str
    fail_to_pass: list[str] = msgspec.field(name="FAIL_TO_PASS")
    pass_to_pass: list[str] = msgspec.field(name="PASS_TO_PASS")
    patch: str | None = None


def read_instances(file: Path) -> list[Instance]:
    """Raises ValueError, naming the task, for any mistake."""
    text = file.read_text(encoding="utf-8-sig")
    is_list = text.lstrip().startswith("[")
    instances: dict[str, Instance] = {}
    for number, record in enumerate(json.loads(text) if is_list else filter(str.strip, text.split("\n")), 1):
        try:
            instance = _instance(record if is_list else json.loads(record))
            if instances.setdefault(instance.instance_id, instance) is not instance:
                raise ValueError(f"an earlier task is named {instance.instance_id} too")
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"task {number}: {error}") from None
    if not instances:
        raise ValueError("it holds no task")
    return list(instances.values())


def _instance(record: object) -> Instance:
    for name in ("FAIL_TO_PASS", "PASS_TO_PASS"):
        if isinstance(record, dict) and isinstance(record.get(name), str):
            with suppress(ValueError):  # the conversion then names the field
                record[name] = json.loads(record[name])
    instance = msgspec.convert(record, Instance)
    if not re.fullmatch(r"\w[\w.+-]*", instance.instance_id):
        raise ValueError(f"{instance.instance_id!r} cannot name a folder")
    if not (instance.fail_to_pass and instance.problem_statement.strip()):
        raise ValueError("FAIL_TO_PASS and problem_statement must not be empty")
    return instance


def locate(instance: Instance, beside: Path, repositories: Path | None) -> tuple[Path, str]:
    """The first repository of that name which has the base commit, and the commit's full name."""
    repo, commit = instance.repo, f"{instance.base_commit}^{{commit}}"
    names = (repo.replace("/", "__"), repo.rpartition("/")[2])
    places = [*(repositories / name for name in names if repositories), beside / repo]
    for place in map(Path.resolve, filter(Path.is_dir, places)):
        with suppress(GitError):
            return place, git(place, "rev-parse", "--verify", "--end-of-options", commit, as_user=True)
    raise ValueError(
        f"{instance.instance_id}: no repository has the commit {instance.base_commit}. "
        f"Tried: {', '.join(map(str, places))}. Is --repositories right?"
    )


def fetch_past(source: Path, commit: str, folder: Path) -> None:
    """Make a repository of the commit's history and tags, with no word of its source. No file is checked out."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "--template=", "--initial-branch=main")
    git(folder, "config", "core.logAllRefUpdates", "false")
    options = ("-q", "--update-shallow", "--update-head-ok", "--no-write-fetch-head")
    git(folder, "fetch", *options, source, f"{commit}:refs/heads/main", as_user=True)
    git(folder, "read-tree", "main")


def tree_at(source: Path, commit: str, folder: Path) -> Tree:
    """In a store of its own, since whatever runs in a checkout can read the store."""
    store = TreeStore(folder)
    store.create()
    store.fetch(source, commit)
    return store.tree_of(commit)


def patched(tree: Tree, patch: bytes) -> Tree:
    """Raises GitError if the patch does not apply."""
    if not patch.strip():
        return tree
    with tree.store.index_of(tree) as env:
        whole = patch if patch.endswith(b"\n") else patch + b"\n"
        git(tree.store.folder, "apply", "--cached", "--whitespace=nowarn", stdin=whole, env=env)
        return tree.store.tree(git(tree.store.folder, "write-tree", env=env))


def patch_between(base: Tree, changed: Tree) -> bytes:
    return git_bytes(base.store.folder, "diff-tree", "-p", "--binary", base.sha, changed.sha)
