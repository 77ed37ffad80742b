"""`hive report`."""

from functools import partial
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
    from hive.cli.report.dossier import gather
    from hive.cli.report.page import render
    from hive.cli.report.verdict import concerns_of, verdict_of
    from hive.cli.screens import print_json
    from hive.errors import UsageError
    from hive.orchestrator.builds import find_build
    from hive.settings.load import load_settings
    from hive.settings.secrets import known_secrets, redact

    if as_json and output == "-":
        raise UsageError(tr("--json and -o - both need stdout. Leave one out."))
    found, hide = find_build(build), partial(redact, secrets=known_secrets(load_settings()))
    dossier = gather(found)
    page = render(dossier, hide).encode()
    if output == "-":
        return click.echo(page, nl=False)
    path = Path(output).expanduser().absolute() if output else found.folder / "report.html"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(page)
    except OSError as error:
        raise UsageError(
            tr("Cannot write {path}: {reason}. Name another file with -o.", path=path, reason=error.strerror)
        ) from error
    if not as_json:
        return click.echo(path)
    concerns = [
        {"label": each.label, "text": hide(each.text), "task": each.task or None, "grave": each.grave}
        for each in concerns_of(dossier, dossier.current)
    ]
    summary = hide(verdict_of(dossier).sentence)
    return print_json(
        {
            "build": found.id,
            "state": dossier.now.state,
            "report": str(path),
            "summary": summary,
            "concerns": concerns,
            "assumed": dossier.current.assumed,
        }
    )
