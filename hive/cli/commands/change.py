"""`hive change`."""

from typing import Any

import click

from hive.cli.options import (
    build_option,
    check_option,
    image_option,
    run_options,
    text_or_file,
    workflows_option,
)
from hive.i18n import tr


@click.command(help=tr("Make the next version of a finished project. Your own edits to it are kept."))
@click.argument("request", required=False)
@click.option("--file", metavar="SPEC", help=tr("Read the request from a file."))
@build_option
@check_option
@image_option
@workflows_option
@run_options
def command(request: str | None, file: str | None, as_json: bool, **flags: Any) -> None:
    from hive import api
    from hive.cli.session import Session

    Session(as_json).call(api.change, with_versions=True, **text_or_file("request", request, file), **flags)
