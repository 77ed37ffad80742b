"""Running the user's own checks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from hive.gates.examples.reading import UserChecks, same_output
from hive.gates.examples.rendering import ExampleTest
from hive.recipes import ci
from hive.recipes.cases import TestRun
from hive.recipes.checkouts import Checkout
from hive.recipes.environments import Environments
from hive.text import clip
from hive.workspace.processes import Finished
from hive.workspace.trees import Tree

_NOT_FOUND = re.compile(r"([\w.+-]+): (?:command )?not found$|: No module named (\w+)$", re.MULTILINE)
_WRAPPERS = ("env", "time", "exec", "!", "uv", "poetry", "pdm", "pipenv", "run")


@dataclass
class Outcomes:
    failures: dict[str, str] = field(default_factory=dict)  # by label: what went wrong, or "" where it passed
    not_found: list[str] = field(default_factory=list)  # programs that a --check calls
    longest_silence: float = 0.0


def programs_of(commands: Iterable[str]) -> list[str]:
    """The programs, and the modules run with -m, that these shell lines call by name."""
    found = []
    for words in (each for command in commands for each in ci.commands(command.replace("|", ";"))):
        program, *rest = [word for word in words if word not in _WRAPPERS and "=" not in word] or [""]
        found += [program, *(rest[1:2] if rest[:1] == ["-m"] else ())]
    return [name for name in dict.fromkeys(found) if re.fullmatch(r"\w[\w.+-]*", name)]


def run_user_checks(
    environments: Environments,
    checkout: Checkout,
    tree: Tree,
    checks: UserChecks,
    run: TestRun,
    examples: list[ExampleTest],
) -> Outcomes:
    outcomes = Outcomes()
    failures, there = outcomes.failures, replace(checkout, cwd=environments.focus)
    for test in examples:
        # The frame in the generated file only repeats the label.
        frame = rf"\S*{re.escape(checks.path.rpartition('/')[2])}:\d+: in .*\n(?:    .*\n)*"
        messages = [
            re.sub(frame, "", case.message) for case in run.of(checks.path, test.name) if not case.passed
        ]
        failures[test.label] = (
            "" if run.passed(checks.path, test.name) else "\n".join(messages) or "did not run"
        )

    def record(label: str, done: Finished, want: str) -> None:
        failures[f"{label} ({len(failures) + 1})" if label in failures else label] = _failure(
            checkout, done, want
        )

    for session in checks.sessions:
        rebuild(environments, checkout, tree)
        for step in session:
            record(f"$ {step.source}", there.serve(step.source), step.want)
    for command in checks.commands:
        rebuild(environments, checkout, tree)
        record(f"--check {command}", done := there.patient().serve(command), "")
        outcomes.not_found += ["".join(names) for names in _NOT_FOUND.findall(done.stderr) if not done.ok]
        outcomes.longest_silence = max(
            outcomes.longest_silence, 0 if done.timed_out else done.longest_silence
        )
    return outcomes


def rebuild(environments: Environments, checkout: Checkout, tree: Tree) -> None:
    """Leave the checkout as a user's copy is once it has been built."""
    environments.lay_out(checkout, tree)
    for part in environments.recipe.parts:
        if part.build:
            checkout.at(part).patient().run(part.build)


def _failure(checkout: Checkout, done: Finished, want: str) -> str:
    output = clip(checkout.tidy(done.output).strip(), 1500)
    if done.timed_out:
        return f"did not end within {done.seconds:.0f} s\n{output}"
    if not want:
        return "" if done.ok else f"exit status {done.code}\n{output}"
    # An example of an error message may fail, but then the message is all that it prints.
    shown = (done.stdout, done.output) if done.ok else (done.output,)
    return "" if any(same_output(text, want) for text in shown) else f"expected:\n{want}\ngot:\n{output}"
