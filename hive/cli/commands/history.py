"""`hive history`."""

import time

import click

from hive.cli.options import json_option
from hive.i18n import tr, translated


@click.command(help=tr("List a project's versions."))
@click.argument("build", required=False)
@json_option
def command(build: str | None, as_json: bool) -> None:
    from msgspec.structs import asdict

    from hive.builds.outcome import verdict_on
    from hive.cli.choosing import chosen_build
    from hive.cli.terminal.display import print_json
    from hive.report.summary import verdict_name
    from hive.text import one_line

    found = chosen_build(build, with_versions=True)
    checkpoint = found.checkpoint()
    versions = [
        {"version": number, **asdict(version)} for number, version in enumerate(checkpoint.versions, 1)
    ]
    versions[0]["request"] = found.request.idea
    if as_json:
        return print_json({"build": found.id, "project": checkpoint.project or None, "versions": versions})
    verdict = verdict_on(found, checkpoint)
    state = verdict_name(verdict) if verdict else checkpoint.state
    for each in versions:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each["delivered"] or each["asked"]))
        place = " ".join(filter(None, (each["commit"][:8], each["branch"]))) or state
        request = one_line(each["request"] or translated(each["summary"]), 70)
        click.echo(f"{each['version']:>3}  {when}  {place}  {request}")
    return None
