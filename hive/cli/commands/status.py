"""`hive status`."""

import sys

import click

from hive.cli.options import json_option
from hive.i18n import tr

STILL_RUNNING = 5


@click.command(help=tr("Show where a build stands, and the daemon's queue."))
@click.argument("build", required=False)
@click.option("--wait", is_flag=True, help=tr("Wait for it, and exit as it did; 5 means still running."))
@click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    default=150,
    metavar="SECONDS",
    help=tr("How long --wait waits (150)."),
)
@json_option
def command(build: str | None, wait: bool, timeout: float, as_json: bool) -> None:
    from hive import api
    from hive.builds.store import all_builds
    from hive.cli.choosing import chosen_build
    from hive.cli.terminal.display import print_json
    from hive.cli.terminal.remote import remote_lines
    from hive.cli.terminal.screens import outcome_lines, queue_lines, show
    from hive.daemon.control import daemon_status

    found = chosen_build(build) if build or wait or all_builds() else None
    outcome = api.status(found.id, wait=wait, timeout=timeout) if found else None
    if as_json:
        fields = outcome.to_json() if outcome else dict.fromkeys(("build", "state", "project", "workspace"))
        print_json({**fields, "daemon": daemon_status()})
    else:
        show(outcome_lines(outcome) if outcome else iter([tr("There is no build yet.")]))
        show(queue_lines(daemon_status()))
        show(remote_lines(asks_server=not (build or wait)))
    if wait and outcome:
        sys.exit(STILL_RUNNING if outcome.running else outcome.exit_status)
