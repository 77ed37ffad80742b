from collections.abc import Iterable, Mapping
from pathlib import Path

from hive.tools.base import ToolError, Toolkit, tool
from hive.tools.workbench import Workbench, shown, workspace_folder
from hive.workspace.processes import Finished, scrubbed_environment
from hive.workspace.sandbox import UNCONFINED, Policy, Sandbox

SECONDS = 60
# A model can write a hook, and a prompt for a signing key would wait for ever.
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "core.quotePath=false",
)
# Set when HIVE itself is started by a hook, and they would point git at that other repository.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitToolkit(Toolkit):
    """Use the workspace's own git repository, never one above it. Hooks are not run."""

    def __init__(
        self,
        workspace: str | Path | None = None,
        *,
        sandbox: Sandbox = UNCONFINED,
        policy: Policy | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.workspace = workspace_folder(workspace)
        given = scrubbed_environment() if env is None else env
        variables = {name: value for name, value in given.items() if name not in _LOCATIONS}
        variables |= {"GIT_CEILING_DIRECTORIES": str(self.workspace.parent), "LC_ALL": "C"}
        self._workbench = Workbench(self.workspace, sandbox, policy, variables)

    @tool()
    def git_status(self) -> str:
        """Show the branch and the changed files."""
        return self._git("status", "--short", "--branch")

    @tool()
    def git_diff(self, staged: bool = False) -> str:
        """Show the unstaged changes, or the staged ones."""
        which = ["--staged"] if staged else []
        return self._git("diff", "--no-ext-diff", "--no-textconv", *which) or "No changes."

    @tool()
    def git_log(self, count: int = 10) -> str:
        """Show the latest commits."""
        if count < 1:
            raise ToolError("count must be 1 or more.")
        options = ("--format=%h %s", f"--max-count={min(count, 1000)}", "--ignore-missing")
        return self._git("log", *options, "HEAD", "--") or "No commits yet."

    @tool()
    def git_add(self, path: str = ".") -> str:
        """Stage files."""
        self._git("add", "--", path)
        return f"Staged {path}."

    @tool()
    def git_commit(self, message: str) -> str:
        """Commit the staged changes."""
        if not message.strip():
            raise ToolError("The message is empty.")
        fallbacks = {"user.name": self.agent_id or "HIVE", "user.email": "hive@localhost"}
        identity = [f"{key}={value}" for key, value in fallbacks.items() if not self._run("config", key).ok]
        return self._git(*_options(identity), "commit", "--file=-", stdin=message)

    @tool()
    def git_init(self) -> str:
        """Make the workspace a git repository."""
        self._git("init", "--quiet")
        return "The workspace is a git repository."

    def _git(self, *arguments: str, stdin: str | None = None) -> str:
        finished = self._run(*arguments, stdin=stdin)
        if finished.timed_out:
            raise ToolError(f"git was killed after {SECONDS} seconds.")
        if not finished.ok and "not a git repository" in finished.stderr.lower():
            raise ToolError("The workspace is not a git repository. git_init makes it one.")
        if not finished.ok:
            raise ToolError(shown(finished.output))
        return shown(finished.stdout)

    def _run(self, *arguments: str, stdin: str | None = None) -> Finished:
        return self._workbench.run(["git", *_options(_SETTINGS), *arguments], SECONDS, stdin)


def _options(settings: Iterable[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]
