"""`hive replay`."""

import sys

import click

from hive.cli.options import json_option
from hive.i18n import tr


@click.command(
    help=tr("Run a build again from its audit trail, with no model. The first difference is reported.")
)
@click.argument("build", required=False)
@json_option
def command(build: str | None, as_json: bool) -> None:
    from dataclasses import asdict

    from hive.cli.choosing import chosen_build
    from hive.cli.session import Session
    from hive.cli.terminal.display import print_json
    from hive.cli.terminal.views import PlainView, has_terminal
    from hive.entry.preflight import sandbox_for
    from hive.orchestrator.replay import replay
    from hive.settings.load import load_settings
    from hive.text import printable

    with Session(as_json).guarded():
        found, settings = chosen_build(build), load_settings()
        with found.locked():
            ask = PlainView().ask if has_terminal() else None
            result = replay(found, settings, sandbox_for(settings, found.checkpoint().options, ask)[0])
    if result.difference:
        message = tr("First difference, at event {event}: {what}", event=result.event, what=result.difference)
    else:
        message = tr("No difference in {count} transitions.", count=result.transitions)
    click.echo(printable(message), err=as_json)
    if as_json:
        print_json({"build": found.id, **asdict(result)})
    sys.exit(bool(result.difference))
