"""`hive doctor`."""

import click

from hive.i18n import tr


@click.command(help=tr("Check what a build needs, and say how to mend each failure."))
@click.option("--offline", is_flag=True, help=tr("Send no request to the model."))
@click.option("--json", "as_json", is_flag=True, help=tr("Print the findings as one JSON object."))
def command(offline: bool, as_json: bool) -> None:
    from hive.cli.doctor import examine
    from hive.cli.doctor.findings import show
    from hive.cli.terminal.display import print_json, say

    findings = []
    for finding in examine(offline):
        findings.append(finding)
        if not as_json:
            show(finding)
    failures = sum(finding.status == "fail" for finding in findings)
    if as_json:
        print_json({"ok": not failures, "checks": findings})
    else:
        say(
            "\n"
            + (tr("Failed checks: {count}", count=failures) if failures else tr("HIVE is ready to build."))
        )
    if failures:
        raise SystemExit(1)
