"""`hive resume`."""

from typing import Any

import click

from hive.cli.options import comment_option, out_option, pr_option, run_options, workflows_option
from hive.i18n import tr


@click.command(help=tr("Go on with a build after a crash, a stop, a question or a failure."))
@click.argument("build", required=False)
@click.option("--answer", metavar="TEXT", help=tr("Answer or amend; `yes` confirms the brief or the plan."))
@click.option("--hint", metavar="TEXT", help=tr("Advice that every role sees from now on."))
@out_option
@pr_option
@comment_option
@workflows_option
@run_options
def command(as_json: bool, **flags: Any) -> None:
    from hive import api
    from hive.cli.session import Session

    Session(as_json).call(api.resume, **flags)
