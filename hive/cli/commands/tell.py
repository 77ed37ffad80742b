"""`hive tell`."""

import click

from hive.cli.options import json_option
from hive.i18n import tr


@click.command(
    short_help=tr("Give advice to a running build."),
    help=tr(
        "Give advice to a running build. Each role reads TEXT in its next request, and what it newly asks "
        "for becomes a requirement. With -, it is read from stdin."
    ),
)
@click.argument("text")
@click.argument("build", required=False)
@json_option
def command(text: str, build: str | None, as_json: bool) -> None:
    from hive import api
    from hive.cli.choosing import chosen_build
    from hive.cli.session import Session
    from hive.cli.terminal.display import print_json
    from hive.cli.terminal.screens import advice_receipt
    from hive.entry.inputs import read_text

    with Session(as_json).guarded():
        outcome = api.tell(read_text(text) if text == "-" else text, chosen_build(build).id)
    click.echo(advice_receipt(outcome), err=as_json)
    if as_json:
        print_json(outcome.to_json())
