"""`hive list`."""

from typing import TYPE_CHECKING, Any

import click

from hive.cli.options import json_option
from hive.cli.terminal.help import columns
from hive.i18n import tr

if TYPE_CHECKING:
    from hive.builds.store import Build


@click.command(help=tr("List the builds, oldest first."))
@json_option
def command(as_json: bool) -> None:
    from hive.builds.store import all_builds
    from hive.cli.terminal.display import print_json

    rows = [_row(build) for build in all_builds()]
    if as_json:
        print_json({"builds": rows})
    elif rows:
        click.echo("\n".join(map(_line, rows)))
    else:
        click.echo(tr('There is no build yet. Start one with `hive build "your idea"`.'))


def _row(build: "Build") -> dict[str, Any]:
    """A damaged build is listed too, with the damage in place of its name."""
    from hive.builds.outcome import verdict_on
    from hive.errors import HiveError
    from hive.text import one_line

    row = {"build": build.id, "workspace": str(build.folder), "running": build.is_running(), "verdict": None}
    try:
        checkpoint = build.checkpoint()
        name = checkpoint.brief.name if checkpoint.brief else one_line(build.request.idea, 30)
        verdict = verdict_on(build, checkpoint)
        project = build.request.existing if checkpoint.only_judges else checkpoint.project
    except HiveError as error:
        return row | {"state": "?", "name": one_line(str(error), 200), "project": None, "tokens": 0}
    return row | {
        "state": checkpoint.state,
        "name": name,
        "verdict": verdict,
        "project": project or None,
        "tokens": checkpoint.usage.total_tokens,
    }


def _line(row: dict[str, Any]) -> str:
    from hive.report.summary import verdict_name

    state = (
        f"{verdict_name(row['verdict']) if row['verdict'] else row['state']}{' ▸' if row['running'] else ''}"
    )
    state += " " * (14 - columns(state))
    tokens = tr("{count:,} tokens", count=row["tokens"])
    name = row["name"] + " " * (24 - columns(row["name"]))
    return f"{row['build']}  {state} {name} {tokens:>16}  {row['project'] or ''}".rstrip()
