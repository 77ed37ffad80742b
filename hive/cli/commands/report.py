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
@click.option("--markdown", is_flag=True, help=tr("Print the evidence as Markdown, for a pull request."))
@json_option
def command(build: str | None, output: str | None, markdown: bool, as_json: bool) -> None:
    from hive.cli.choosing import chosen_build
    from hive.cli.terminal.display import print_json
    from hive.errors import UsageError
    from hive.report.writing import report_markdown, report_page, write_report

    if as_json and output == "-":
        raise UsageError(tr("--json and -o - both need stdout. Leave one out."))
    if markdown and (output == "-" or not (output or as_json)):
        return click.echo(report_markdown(chosen_build(build)), nl=False)
    if output == "-":
        return click.echo(report_page(chosen_build(build)), nl=False)
    path = Path(output).expanduser().absolute() if output else None
    written = write_report(chosen_build(build), path, as_markdown=markdown)
    return print_json(written) if as_json else click.echo(written["report"])
