"""`hive history`."""

import time

import click

from hive.cli.options import json_option
from hive.i18n import tr


@click.command(help=tr("List a project's versions."))
@click.argument("build", required=False)
@json_option
def command(build: str | None, as_json: bool) -> None:
    from msgspec.structs import asdict

    from hive.cli.screens import print_json
    from hive.orchestrator.builds import find_build
    from hive.text import one_line

    found = find_build(build)
    now = found.checkpoint()
    versions = [{"version": number, **asdict(version)} for number, version in enumerate(now.versions, 1)]
    versions[0]["request"] = found.request.idea
    if as_json:
        return print_json({"build": found.id, "project": now.project or None, "versions": versions})
    for each in versions:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each["delivered"] or each["asked"]))
        place = " ".join(filter(None, (each["commit"][:8], each["branch"]))) or now.state
        click.echo(
            f"{each['version']:>3}  {when}  {place}  {one_line(each['request'] or each['summary'], 70)}"
        )
    return None
