"""`hive report`."""

from pathlib import Path

import click

from hive.cli.options import json_option
from hive.i18n import tr


@click.command(help=tr("Write a build's outcome, evidence, diffs and cost as an HTML page."))
@click.argument("build", required=False)
@click.option(
    "--output", "-o", metavar="FILE", help=tr("Write it here, not in the build's workspace. - is stdout.")
)
@json_option
def command(build: str | None, output: str | None, as_json: bool) -> None:
    from hive.builds.store import find_build
    from hive.cli.terminal.display import print_json
    from hive.errors import UsageError
    from hive.report.writing import report_page, write_report

    if as_json and output == "-":
        raise UsageError(tr("--json and -o - both need stdout. Leave one out."))
    if output == "-":
        return click.echo(report_page(find_build(build)), nl=False)
    written = write_report(find_build(build), Path(output).expanduser().absolute() if output else None)
    return print_json(written) if as_json else click.echo(written["report"])
