"""Running the user's own checks."""

import re

from hive.gates.example_tests import ExampleTest
from hive.gates.examples import UserChecks, same_output
from hive.recipes.environments import Lab, Site
from hive.recipes.runner import TestRun
from hive.text import clip
from hive.workspace.trees import Tree


def run_user_checks(
    lab: Lab, site: Site, tree: Tree, checks: UserChecks, run: TestRun, examples: list[ExampleTest]
) -> dict[str, str]:
    """Each check's label, with what went wrong, or "" where it passed."""
    outcomes = {}
    for test in examples:
        # The frame in the generated file only repeats the label.
        frame = rf"{re.escape(checks.path)}:\d+: in .*\n(?:    .*\n)*"
        messages = [
            re.sub(frame, "", case.message) for case in run.of(checks.path, test.name) if not case.passed
        ]
        outcomes[test.label] = (
            "" if run.passed(checks.path, test.name) else "\n".join(messages) or "did not run"
        )
    sessions = [
        [(f"$ {step.source}", step.source, step.want) for step in session] for session in checks.sessions
    ]
    for steps in [*sessions, *([(f"--check {command}", command, "")] for command in checks.commands)]:
        lab.lay_out(site, tree)
        if lab.stack.build:
            site.run(lab.stack.build)
        for label, command, want in steps:
            unique = f"{label} ({len(outcomes) + 1})" if label in outcomes else label
            outcomes[unique] = _command_failure(site, command, want)
    return outcomes


def _command_failure(site: Site, command: str, want: str) -> str:
    done = site.run(command)
    output = clip(site.tidy(done.output).strip(), 1500)
    if done.timed_out:
        return f"did not end within {site.policy.seconds:g} s\n{output}"
    if not want:
        return "" if done.ok else f"exit status {done.code}\n{output}"
    # An example of an error message may fail, but then the message is all that it prints.
    shown = (done.stdout, done.output) if done.ok else (done.output,)
    return "" if any(same_output(text, want) for text in shown) else f"expected:\n{want}\ngot:\n{output}"
