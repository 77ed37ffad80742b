"""`hive status`."""

import sys
import time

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
    import msgspec

    from hive.cli.screens import outcome_lines, print_json, queue_lines, show
    from hive.daemon.control import daemon_status
    from hive.orchestrator.builds import all_builds, find_build
    from hive.orchestrator.outcome import outcome_of

    found = find_build(build) if build or wait or all_builds() else None

    def is_queued() -> bool:
        return any(
            found and each.build == found.id and each.state in ("queued", "running")
            for each in daemon_status().queue
        )

    deadline = time.monotonic() + timeout
    while wait and found and (is_queued() or found.is_running()) and time.monotonic() < deadline:
        time.sleep(0.2)
    queued, daemon = is_queued(), daemon_status()
    outcome = outcome_of(found, running=queued or None) if found else None
    if as_json:
        fields = msgspec.to_builtins(outcome) or dict.fromkeys(("build", "state", "project", "workspace"))
        print_json({**fields, "daemon": daemon})
    else:
        show(outcome_lines(outcome) if outcome else iter([tr("There is no build yet.")]))
        show(queue_lines(daemon))
    if wait and outcome:
        sys.exit(STILL_RUNNING if outcome.running else outcome.exit_status)
