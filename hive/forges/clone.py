"""Git between the user's clone and its forge. No reference in the clone changes, and nothing is forced."""

import base64
import os
from dataclasses import dataclass
from pathlib import Path

from hive.errors import Stopped
from hive.forges.address import Address
from hive.forges.rest import scopes
from hive.i18n import tr
from hive.orchestrator.delivery.messages import TRAILER
from hive.storage.faults import fault_point
from hive.text import one_line
from hive.workspace import projects
from hive.workspace.git import GitError, git


@dataclass(frozen=True)
class Clone:
    folder: Path
    address: Address

    def tip(self, ref: str) -> str:
        """On the forge; "" if it has no such reference."""
        listed = (line.split() for line in self._git("ls-remote", self._url, ref).splitlines())
        return next((commit for commit, name in listed if name == ref), "")

    def fetch(self, ref: str) -> str:
        if (commit := self.tip(ref)) and not projects.contains(self.folder, commit, commit):
            self._git(
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                self._url,
                commit,
            )
        return commit

    def push(self, commit: str, branch: str, *, only_tries: bool = False) -> None:
        assert branch.startswith(("hive/", "hive-"))
        options = ("--quiet", "--no-follow-tags", "--no-recurse-submodules", *["--dry-run"] * only_tries)
        fault_point("push.before")
        try:
            self._git("push", *options, self._url, f"{commit}:refs/heads/{branch}")
        except GitError as error:
            if "non-fast-forward" in str(error) or "fetch first" in str(error):
                message = tr(
                    "Someone else has pushed to {branch}. Take that in with `hive revise`.", branch=branch
                )
            else:
                message = tr(
                    "Cannot push to {url}. Check {name}. {scopes} ({why})",
                    url=self.address.url,
                    name=self.address.token_variable,
                    scopes=scopes(self.address),
                    why=one_line(str(error).partition(": ")[2], 300),
                )
            raise Stopped(message) from None
        fault_point("push.after")

    def joined(self, ours: str, theirs: str, name: str, branch: str) -> str:
        """A commit that holds both: one of them, or else a new merge of the branch `name`, which is `theirs`."""
        for one, other in ((ours, theirs), (theirs, ours)):
            if projects.contains(self.folder, other, one):
                return one
        options = ("--stdin", "--name-only", "--no-messages")
        output = git(self.folder, "merge-tree", *options, stdin=f"{ours} {theirs}\n".encode(), as_user=True)
        is_clean, tree, *conflicts = filter(None, output.split("\0"))
        if is_clean != "1":
            raise Stopped(
                tr(
                    "{name} conflicts with the work, in {files}. Merge it into {branch} yourself and push that, "
                    "then run `hive revise`.",
                    name=name,
                    files=", ".join(conflicts[:5]),
                    branch=branch,
                )
            )
        message, identity = (
            f"Merge branch '{name}' into {branch}\n\n{TRAILER}\n",
            projects.identity(self.folder),
        )
        parents = ("-p", ours, "-p", theirs)
        return git(
            self.folder, "commit-tree", tree, *parents, stdin=message.encode(), env=identity, as_user=True
        )

    def changed_since(self, other: str, commit: str) -> set[str]:
        """The paths that `commit` has changed since it parted from `other`."""
        options = ("--name-only", "--no-renames", "--no-ext-diff", "-z")
        return set(
            git(self.folder, "diff", *options, f"{other}...{commit}", "--", as_user=True).split("\0")
        ) - {""}

    @property
    def _url(self) -> str:
        return f"{self.address.url}.git"

    def _git(self, *arguments: str) -> str:
        """The token is in the environment of this one command: not in its arguments, nor in any file."""
        header = f"http.{self._url}.extraHeader"
        settings = [
            ("http.followRedirects", "false"),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", "120"),
        ]
        if token := self.address.token:
            login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            settings += [("credential.helper", ""), (header, ""), (header, f"Authorization: Basic {login}")]
        env = {name: value for name, value in os.environ.items() if name.startswith("GIT_SSL_")}
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return git(self.folder, *arguments, env=env, as_user=True)
