"""`hive rollback`."""

import click

from hive.cli.options import build_option, json_option
from hive.i18n import tr


@click.command(help=tr("Return a project to an earlier VERSION, by default the last. None is destroyed."))
@click.argument("version", type=int, required=False)
@build_option
@json_option
def command(version: int | None, build: str | None, as_json: bool) -> None:
    from hive.cli.screens import print_json
    from hive.cli.session import Session
    from hive.orchestrator.builds import find_build
    from hive.orchestrator.outcome import outcome_of
    from hive.orchestrator.requests import roll_back
    from hive.orchestrator.run import Run
    from hive.settings.load import load_settings

    with Session(as_json).guarded():
        found = find_build(build)
        with found.locked():
            run = Run(found, load_settings())
            run.recover()
            roll_back(run, version)
        now = run.checkpoint
        place = (
            tr("the branch {branch}", branch=now.versions[-1].branch)
            if now.versions[-1].branch
            else now.project
        )
        message = tr(
            "{place} now has the files of version {old}, as version {new}. Undo that with `hive rollback {last}`.",
            place=place,
            old=now.versions[-1].restores,
            new=now.version,
            last=now.version - 1,
        )
        click.echo(message, err=as_json)
        if as_json:
            print_json(outcome_of(found))
