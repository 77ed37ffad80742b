"""`hive revise`."""

from typing import Any

import click

from hive.cli.options import comment_option, run_options, workflows_option
from hive.i18n import tr


@click.command(
    short_help=tr("Answer a pull request's reviews and red checks."),
    help=tr(
        "Make the new review comments and red checks of a build's pull request its next version, on the same "
        "branch. A base that has moved is merged in first. BUILD may be the pull request's URL."
    ),
)
@click.argument("build", required=False)
@comment_option
@workflows_option
@run_options
def command(as_json: bool, **flags: Any) -> None:
    from hive import api
    from hive.cli.session import Session

    Session(as_json).call(api.revise, with_versions=True, **flags)
