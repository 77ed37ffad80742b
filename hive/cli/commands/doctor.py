"""`hive doctor`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from hive.errors import UsageError
from hive.i18n import tr

if TYPE_CHECKING:
    from hive.cli.doctor.findings import Finding


@click.command(help=tr("Check what a build needs, and say how to mend each failure."))
@click.option("--offline", is_flag=True, help=tr("Send no request to the model."))
@click.option("--json", "as_json", is_flag=True, help=tr("Print the findings as one JSON object."))
@click.option(
    "--probe", is_flag=True, help=tr("Instead, try what a build needs of each model. It costs a few cents.")
)
@click.option("--yes", "-y", is_flag=True, help=tr("Do not ask before the probe."))
def command(offline: bool, as_json: bool, probe: bool, yes: bool) -> None:
    from hive.cli.doctor import examine
    from hive.cli.doctor.findings import show
    from hive.cli.terminal.display import print_json, say

    findings = []
    for finding in _probed(offline, yes) if probe else examine(offline):
        findings.append(finding)
        if not as_json:
            show(finding)
    failures = sum(finding.status == "fail" for finding in findings)
    if as_json:
        print_json({"ok": not failures, "checks": findings})
    elif not probe:
        say(
            "\n"
            + (tr("Failed checks: {count}", count=failures) if failures else tr("HIVE is ready to build."))
        )
        if not (failures or offline):
            say(tr("To try tools, thinking and streaming too, for a few cents: hive doctor --probe"))
    if failures:
        raise SystemExit(1)


def _probed(offline: bool, yes: bool) -> "Iterator[Finding]":
    from hive.cli.doctor.probe import probe
    from hive.settings.load import load_settings

    if offline:
        raise UsageError(tr("--probe asks the model, so it cannot go with --offline."))
    question = tr("This sends about three requests to each of your models, usually for a few cents. Go on?")
    try:
        agreed = yes or click.confirm(question, err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise UsageError(tr("Nothing was sent. To go ahead without being asked, add --yes."))
    return probe(load_settings())
