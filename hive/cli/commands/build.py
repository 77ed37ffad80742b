"""`hive build`."""

from typing import Any

import click

from hive.cli.options import (
    check_option,
    comment_option,
    image_option,
    out_option,
    pr_option,
    run_options,
    text_or_file,
    workflows_option,
)
from hive.i18n import tr


@click.command(help=tr("Build a tested project from IDEA. With -, the idea is read from stdin."))
@click.argument("idea", required=False)
@click.option("--file", metavar="SPEC", help=tr("Read the idea from a file."))
@click.option("--brief", metavar="FILE", help=tr("Start from a ready brief, with no dialogue."))
@out_option
@click.option(
    "--in",
    "in_",
    metavar="DIR",
    help=tr("Change this git repository, or this folder in one, on a new branch."),
)
@check_option
@image_option
@click.option(
    "--stack", metavar="NAME", help=tr("python, node, react, fullstack, go, rust, java, or one of your own.")
)
@click.option(
    "--issue", metavar="URL_OR_NUMBER", help=tr("Take the request from this issue on GitHub or Gitea.")
)
@click.option(
    "--label", metavar="NAME", help=tr("Go on only if someone with write access gave the issue this label.")
)
@pr_option
@comment_option
@workflows_option
@click.option("--queue", is_flag=True, help=tr("Hand the build to the daemon."))
@click.option("--agent", default="default", metavar="NAME", help=tr("Whose queue it joins."))
@run_options
def command(idea: str | None, file: str | None, as_json: bool, **flags: Any) -> None:
    from hive import api
    from hive.cli.session import Session

    Session(as_json).call(api.build, **text_or_file("idea", idea, file), **flags)
