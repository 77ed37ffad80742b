"""`hive verify`."""

from typing import Any

import click

from hive.cli.options import check_option, comment_option, image_option, run_options, text_or_file
from hive.i18n import tr


@click.command(
    short_help=tr("Judge anyone's change against what was asked for."),
    help=tr(
        "Judge a branch, a range of commits or the working files against REQUEST, with a build's evidence. "
        "Nothing in the repository is changed. With -, the request is read from stdin."
    ),
)
@click.argument("request", required=False)
@click.option("--file", metavar="SPEC", help=tr("Read the request from a file."))
@click.option("--brief", metavar="FILE", help=tr("Start from a ready brief, with no dialogue."))
@click.option(
    "--in", "in_", metavar="DIR", help=tr("The git repository, or a folder in one. By default, this one.")
)
@click.option(
    "--base", metavar="REF", help=tr("What the change starts from, or a range A..B. By default, HEAD.")
)
@click.option("--head", metavar="REF", help=tr("The change. By default, the working files."))
@click.option("--pr", metavar="URL_OR_NUMBER", help=tr("Judge this pull request on GitHub or Gitea."))
@comment_option
@check_option
@image_option
@click.option(
    "--stack", metavar="NAME", help=tr("python, node, react, fullstack, go, rust, java, or one of your own.")
)
@run_options
def command(request: str | None, file: str | None, as_json: bool, **flags: Any) -> None:
    from hive import api
    from hive.cli.session import Session

    Session(as_json).call(api.verify, **text_or_file("request", request, file), **flags)
