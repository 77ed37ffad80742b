"""The user's side: reading their repositories, and delivering into them without overwriting anything."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, product
from pathlib import Path

from hive.errors import Stopped, UsageError
from hive.i18n import tr
from hive.storage.faults import fault_point
from hive.storage.files import remove_tree, sync_folder
from hive.storage.records import RepositoryInfo
from hive.workspace.git import GitError, git, git_bytes
from hive.workspace.trees import TreeStore, folders_of

_UNFINISHED = "hive-delivering"
_TAGS = 20
_SUBJECTS = 12


def require_free(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(
            tr("{path} is not an empty folder. Name another with --out, or change it with --in.", path=folder)
        )
    if not (nearest := next(parent for parent in (folder, *folder.parents) if parent.exists())).is_dir():
        raise UsageError(tr("{path} is not a folder. Name another with --out.", path=nearest))


def locate(folder: Path) -> tuple[Path, str]:
    """The repository that holds a folder, and the folder's path in it."""
    root, head = _root_and_head(folder)
    inner = "/".join(folder.resolve().relative_to(root).parts)
    if inner and not git(root, "ls-tree", "-d", head, "--", inner, as_user=True):
        raise UsageError(
            tr(
                "No file in {path} is committed to the repository at {root}. Commit it first.",
                path=folder,
                root=root,
            )
        )
    return root, inner


def head_of(repository: Path) -> str:
    """The commit to start from. Raises UsageError, with the way forward, where there is none."""
    root, head = _root_and_head(repository)
    if root != repository.resolve():
        raise UsageError(
            tr("{path} is no longer a repository of its own. Restore its .git.", path=repository)
        )
    return head


def describe(store: TreeStore, repository: Path, commit: str) -> RepositoryInfo:
    """Also copies in the submodules, as far as they are checked out."""
    options = ("--merged", commit, "--sort=-creatordate", f"--count={_TAGS}", "--format=%(refname:lstrip=2)")
    tags = git(repository, "for-each-ref", *options, "refs/tags", as_user=True).splitlines()[::-1]
    with suppress(GitError):
        nearest = git(repository, "describe", "--tags", "--abbrev=0", commit, as_user=True)
        tags = [*(tag for tag in tags if tag != nearest), nearest]
    return RepositoryInfo(tuple(tags), dict(_submodules(store, repository, commit)))


def _submodules(store: TreeStore, repository: Path, commit: str) -> Iterator[tuple[str, str]]:
    for path, pinned in store.tree_of(commit).submodules.items():
        try:
            store.fetch(repository / path, pinned)
        except GitError:
            yield path, ""
        else:
            yield path, store.tree_of(pinned).sha
            yield from (
                (f"{path}/{inner}", tree) for inner, tree in _submodules(store, repository / path, pinned)
            )


def _root_and_head(repository: Path) -> tuple[Path, str]:
    if not repository.is_dir():
        raise UsageError(tr("{path} is not a folder. Check the path.", path=repository))
    try:
        root = Path(git(repository, "rev-parse", "--show-toplevel", as_user=True)).resolve()
        return root, git(repository, "rev-parse", "--verify", "HEAD^{commit}", as_user=True)
    except GitError as error:
        if "dubious ownership" in str(error):
            raise UsageError(str(error)) from error
        raise UsageError(
            tr(
                "{path} is not a git repository with a commit, and HIVE delivers its work as a branch. Run:\n"
                "  cd {quoted} && git init && git add -A && git commit -m Start",
                path=repository,
                quoted=shlex.quote(str(repository)),
            )
        ) from error


def identity(repository: Path) -> dict[str, str]:
    """Git's variables for the user's name and address, as far as they have set them."""
    places = {variable: value for variable, value in os.environ.items() if variable.startswith("GIT_CONFIG")}
    settings: dict[str, str] = {}
    with suppress(GitError):  # which is how git says that none is set
        listed = git(
            repository, "config", "--get-regexp", r"^(user|author|committer)\.", env=places, as_user=True
        )
        settings = {line.partition(" ")[0]: line.partition(" ")[2] for line in listed.split("\n")}
    found: dict[str, str] = {}
    for who, what in product(("author", "committer"), ("name", "email")):
        variable = f"GIT_{who}_{what}".upper()
        value = os.environ.get(variable) or settings.get(f"{who}.{what}") or settings.get(f"user.{what}")
        found |= {variable: value} if value else {}
    return found


def subjects(repository: Path, commit: str) -> list[str]:
    options = ("--no-merges", f"--max-count={_SUBJECTS}", "--format=%s", "--encoding=UTF-8")
    with suppress(GitError):
        lines = git(repository, "rev-list", *options, commit, "--", as_user=True).split("\n")
        return [line[:120] for line in lines if not re.fullmatch(r"commit \w{40}", line)]
    return []


def require_settled(repository: Path) -> None:
    """Halfway through a merge or the like, the working files may hold conflict markers."""
    folder = Path(git(repository, "rev-parse", "--absolute-git-dir", as_user=True))
    marks = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
    marks |= {"rebase-merge": "rebase", "rebase-apply": "rebase"}
    if verb := next((verb for mark, verb in marks.items() if (folder / mark).exists()), ""):
        raise UsageError(
            tr(
                "A {verb} is under way in {path}. Finish it, or run `git {verb} --abort`, then try again.",
                verb=verb,
                path=repository,
            )
        )
    if git(repository, "ls-files", "--unmerged", as_user=True):
        raise UsageError(
            tr("{path} has files with conflicts. Resolve them, then try again.", path=repository)
        )


def restore_start(store: TreeStore, start: str, commit: str, repository: Path, workspace: Path) -> None:
    """The user may have rewritten their history since the build began, and git pruned the commit."""
    if _has_commit(repository, start):
        return
    head_of(repository)
    parents = re.findall(
        r"(?m)^parent (\w+)$", git(store.folder, "cat-file", "commit", start).partition("\n\n")[0]
    )
    if not all(_has_commit(repository, parent) for parent in parents):
        (patch := workspace / "work.patch").write_bytes(
            git_bytes(store.folder, "diff-tree", "-p", "--binary", start, commit)
        )
        raise Stopped(
            tr(
                "The commit {start} that this build began from is no longer in {path}. Fetch it back, then run "
                "`hive resume`. Or take the finished work with `git apply --3way {patch}`.",
                start=start[:12],
                path=repository,
                patch=shlex.quote(str(patch)),
            )
        )
    objects = git(store.folder, "rev-list", "--objects", "--no-object-names", f"{start}^{{tree}}")
    pack = git_bytes(
        store.folder, "pack-objects", "--quiet", "--stdout", stdin=f"{start}\n{objects}\n".encode()
    )
    git(repository, "index-pack", "--stdin", stdin=pack, as_user=True)


def _has_commit(repository: Path, commit: str) -> bool:
    with suppress(GitError):
        return not git(repository, "cat-file", "-e", f"{commit}^{{commit}}", as_user=True)
    return False


def has_edits(repository: Path) -> bool:
    return bool(git(repository, "status", "--porcelain", as_user=True))


def commit_edits(project: Path) -> str:
    """Make the user's own edits to a delivered project part of its history, so that nothing can lose them."""
    head_of(project)
    require_settled(project)
    if has_edits(project):
        git(project, "add", "--all", as_user=True)
        git(
            project,
            "commit",
            "--quiet",
            "--no-verify",
            "-m",
            "Keep edits made by hand",
            env=identity(project),
            as_user=True,
        )
    return head_of(project)


def is_delivery_of(folder: Path, build: str) -> bool:
    marker = folder / ".git/hive-build"
    return marker.is_file() and marker.read_text() == build


def is_free_for(folder: Path, build: str) -> bool:
    if not folder.exists() or is_delivery_of(folder, build):
        return True
    return folder.is_dir() and all(child.name == f".hive-{build}" for child in folder.iterdir())


def deliver_new(store: TreeStore, commit: str, folder: Path, build: str) -> None:
    """The repository appears whole, by a rename. Its files follow, and again after a crash."""
    if not is_free_for(folder, build):
        raise Stopped(
            tr("{path} is no longer empty. Deliver elsewhere with `hive resume --out DIR`.", path=folder)
        )
    if not is_delivery_of(folder, build):
        draft = folder / f".hive-{build}"
        remove_tree(draft)
        draft.mkdir(parents=True)
        git(draft, "init", "--quiet", "--template=", "--initial-branch=main")
        store.export(commit, "", draft)
        git(draft, "update-ref", "refs/heads/main", commit)
        (draft / ".git/hive-build").write_text(build)
        (draft / ".git" / _UNFINISHED).touch()
        fault_point("deliver.before")
        (draft / ".git").rename(folder / ".git")
    remove_tree(folder / f".hive-{build}")
    if (folder / ".git" / _UNFINISHED).exists():
        fault_point("deliver.during")
        (folder / ".git/index.lock").unlink(missing_ok=True)
        git(folder, "read-tree", "--reset", "-u", "HEAD")
        sync_folder(folder)
        (folder / ".git" / _UNFINISHED).unlink()
    fault_point("deliver.after")


def deliver_branch(
    store: TreeStore, commit: str, start: str, repository: Path, name: str, earlier: str = ""
) -> str:
    """The `earlier` branch moved forward, or else a new one. The index and the working files are not touched."""
    store.export(commit, start, repository)
    fault_point("deliver.before")
    if earlier and _fast_forward(repository, earlier, commit):
        return earlier
    listing = git(
        repository, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads", as_user=True
    )
    branches = dict(line.split() for line in listing.splitlines())
    name = name.replace("/", "-") if name.partition("/")[0] in map(str.lower, branches) else name
    # Git keeps a branch as a file, so its name cannot also be a folder's, or differ from another only in case.
    blocked = {
        each.lower() for each in (*folders_of(branches), *(b for b in branches if branches[b] != commit))
    }
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    branch = next(each for each in names if each not in blocked)
    if branch not in branches:
        git(repository, "update-ref", f"refs/heads/{branch}", commit, "", as_user=True)
    fault_point("deliver.after")
    return branch


def _fast_forward(repository: Path, branch: str, commit: str) -> bool:
    """A fetch refuses to drop commits, or to move a branch that is checked out."""
    with suppress(GitError):
        git(
            repository,
            "fetch",
            "--quiet",
            "--no-write-fetch-head",
            ".",
            f"{commit}:refs/heads/{branch}",
            as_user=True,
        )
        return True
    return False


def deliver_update(store: TreeStore, commit: str, start: str, project: Path, name: str) -> str:
    """Move a delivered project on. If the user has edited it meanwhile, returns the branch used instead."""
    store.export(commit, start, project)
    fault_point("deliver.before")
    if head_of(project) != commit:
        try:
            git(project, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", commit, as_user=True)
        except GitError:
            return deliver_branch(store, commit, start, project, name)
    fault_point("deliver.after")
    return ""


def contains(repository: Path, commit: str, branch: str = "HEAD") -> bool:
    try:
        git(repository, "merge-base", "--is-ancestor", commit, branch, as_user=True)
    except GitError:
        return False
    return True


def continuation(repository: Path, branch: str, commit: str) -> str:
    """Where further work starts: the user's own branch once they have merged or deleted HIVE's."""
    head = head_of(repository)
    if contains(repository, commit) or not contains(repository, commit, f"refs/heads/{branch}"):
        return head
    return git(repository, "rev-parse", f"refs/heads/{branch}", as_user=True)
