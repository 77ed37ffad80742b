"""`hive list`."""

from typing import Any

import click

from hive.cli.help import columns
from hive.cli.options import json_option
from hive.i18n import tr


@click.command(help=tr("List the builds, oldest first."))
@json_option
def command(as_json: bool) -> None:
    from hive.cli.screens import print_json
    from hive.errors import HiveError
    from hive.orchestrator.builds import all_builds
    from hive.text import one_line

    rows = []
    for build in all_builds():
        row: dict[str, Any] = {
            "build": build.id,
            "workspace": str(build.folder),
            "running": build.is_running(),
        }
        try:
            now = build.checkpoint()
            name = now.brief.name if now.brief else one_line(build.request.idea, 30)
            row |= {
                "state": now.state,
                "name": name,
                "project": now.project or None,
                "tokens": now.usage.total_tokens,
            }
        except HiveError as error:
            row |= {"state": "?", "name": one_line(str(error), 200), "project": None, "tokens": 0}
        rows.append(row)
    if as_json:
        print_json({"builds": rows})
    elif not rows:
        click.echo(tr('There is no build yet. Start one with `hive build "your idea"`.'))
    for row in [] if as_json else rows:
        state = f"{row['state']}{' ▸' if row['running'] else ''}"
        tokens = tr("{count:,} tokens", count=row["tokens"])
        name = row["name"] + " " * (24 - columns(row["name"]))
        click.echo(f"{row['build']}  {state:<14} {name} {tokens:>16}  {row['project'] or ''}".rstrip())
