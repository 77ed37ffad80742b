"""The flags that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from hive.i18n import tr

F = TypeVar("F", bound=Callable[..., Any])

build_option = click.option(
    "--build", metavar="BUILD", help=tr("Which build: by default this folder's, else the latest.")
)
check_option = click.option(
    "--check", metavar="CMD", multiple=True, help=tr("A command that must pass. Repeatable.")
)
env_option = click.option(
    "--env",
    metavar="NAME[=VALUE]",
    multiple=True,
    help=tr("A variable for the project's commands. Repeatable."),
)
image_option = click.option(
    "--image",
    metavar="FILE",
    multiple=True,
    help=tr("A mock-up or a screenshot for the request. Repeatable."),
)
pr_option = click.option(
    "--pr", is_flag=True, default=None, help=tr("Once DONE, push the branch and open a pull request.")
)
comment_option = click.option(
    "--comment", is_flag=True, default=None, help=tr("Post questions, a failure or the verdict on the forge.")
)
workflows_option = click.option(
    "--allow-workflows", is_flag=True, default=None, help=tr("Consent to pushing a change to CI workflows.")
)
out_option = click.option("--out", metavar="DIR", help=tr("Deliver here. It must be new or empty."))


def json_option(function: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help=tr("Print one JSON object on stdout."))(
        function
    )


def model_options(function: F) -> F:
    options = (
        click.option(
            "--yes", "-y", is_flag=True, default=None, help=tr("Ask nothing; record the assumptions made.")
        ),
        click.option("--model", metavar="NAME", help=tr("One model for all roles.")),
        click.option("--base-url", metavar="URL", help=tr("A Chat Completions server; a key is optional.")),
        click.option(
            "--budget-tokens",
            type=click.IntRange(min=1),
            metavar="N",
            help=tr("Token cap for the whole build, resumes included."),
        ),
        click.option(
            "--budget-usd",
            type=_dollars,
            metavar="X",
            help=tr("Dollar cap for the whole build, resumes included."),
        ),
    )
    for option in reversed(options):
        function = option(function)
    return function


def run_options(function: F) -> F:
    """A flag that is left out stays as the build last had it."""
    options: tuple[Callable[[F], F], ...] = (
        model_options,
        click.option("--engine", metavar="NAME", help=tr("Who writes the code: auto, llm, reasonix, …")),
        click.option(
            "--thorough", is_flag=True, default=None, help=tr("Also measure coverage and try mutants.")
        ),
        click.option(
            "--no-sandbox",
            is_flag=True,
            default=None,
            help=tr("Where no sandbox works, consent to running generated code without one."),
        ),
        env_option,
        click.option(
            "--allow-broken-tests",
            is_flag=True,
            default=None,
            help=tr("Go on although the old tests cannot be run."),
        ),
        click.option("--quick", is_flag=True, default=None, help=tr("Take no second look.")),
        click.option(
            "--approve-plan",
            is_flag=True,
            default=None,
            help=tr("Wait for your approval once the plan is made."),
        ),
        click.option("--detach", is_flag=True, help=tr("Return at once, and build in the background.")),
        json_option,
    )
    for option in reversed(options):
        function = option(function)
    return function


def text_or_file(name: str, text: str | None, file: str | None) -> dict[str, Any]:
    """The API's keywords. As the text, - stands for stdin."""
    return {"file": "-"} if text == "-" and file is None else {name: text, "file": file}


def _dollars(text: str) -> float:
    if not 0 < (amount := float(str(text).removeprefix("$"))) < 1e9:
        raise ValueError(tr("give an amount above zero, such as 2.50"))
    return amount
