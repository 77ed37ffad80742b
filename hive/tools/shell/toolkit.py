import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.load import load_settings
from hive.tools.base import Tool, ToolError, Toolkit, tool
from hive.tools.shell.commands import parse
from hive.tools.workbench import Workbench, shown, workspace_folder
from hive.workspace.processes import scrubbed_environment
from hive.workspace.sandbox import UNCONFINED, Policy, Sandbox


class ShellToolkit(Toolkit):
    """Run commands in a workspace.

    With `restrict`, only listed programs run, and no shell stands between. That guards against mistakes.
    Against a model that you do not trust, pass a `sandbox`. `env`, if given, is the whole environment.
    """

    def __init__(
        self,
        workspace: str | Path | None = None,
        timeout: float = 30,
        restrict: bool = True,
        allow_dev_commands: bool | None = None,
        pass_env: bool | None = None,
        *,
        sandbox: Sandbox = UNCONFINED,
        policy: Policy | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        if timeout <= 0:
            raise UsageError(tr("timeout must be more than 0 seconds."))
        if allow_dev_commands is None:
            allow_dev_commands = load_settings().tools.shell_allow_dev_commands
        if env is None:
            inherit = load_settings().tools.shell_pass_env if pass_env is None else pass_env
            env = dict(os.environ) if inherit else scrubbed_environment()
        self.workspace = workspace_folder(workspace)
        self.timeout = timeout
        self.restrict = restrict
        self.allow_dev_commands = allow_dev_commands
        self._workbench = Workbench(self.workspace, sandbox, policy, env)

    @tool()
    async def shell_exec(self, command: str) -> str:
        """Run a command in the workspace."""
        argv, bench = ["/bin/sh", "-c", command], self._workbench
        if self.restrict:
            argv, variables = parse(command, self.workspace, allow_dev=self.allow_dev_commands)
            bench = replace(bench, env={**bench.env, **variables})
        finished = await bench.run_async(argv, self.timeout)
        output = shown(finished.output)
        if finished.timed_out:
            raise ToolError(f"The command was killed after {self.timeout:g} seconds.\n{output}".rstrip())
        return (output or "(no output)") if finished.ok else f"{output}\n[exit code {finished.code}]".lstrip()

    def get_tools(self) -> list[Tool]:
        # Saying so here is cheaper than the refused call that would teach it.
        rules = " One program only: no cd, pipes, && or redirection." if self.restrict else ""
        return [
            replace(each, description=each.description + rules) if each.name == "shell_exec" else each
            for each in super().get_tools()
        ]
