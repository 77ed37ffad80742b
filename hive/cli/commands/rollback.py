"""`hive rollback`."""

import click

from hive.cli.options import build_option, json_option
from hive.i18n import tr


@click.command(help=tr("Return a project to an earlier VERSION, by default the last. None is destroyed."))
@click.argument("version", type=int, required=False)
@build_option
@json_option
def command(version: int | None, build: str | None, as_json: bool) -> None:
    from hive.builds.outcome import outcome_of
    from hive.cli.choosing import chosen_build
    from hive.cli.session import Session
    from hive.cli.terminal.display import print_json
    from hive.orchestrator.requests import roll_back
    from hive.orchestrator.runner import BuildRunner
    from hive.settings.load import load_settings

    with Session(as_json).guarded():
        found = chosen_build(build, with_versions=True)
        with found.locked():
            runner = BuildRunner(found, load_settings())
            runner.recover()
            roll_back(runner, version)
        checkpoint = runner.checkpoint
        latest = checkpoint.versions[-1]
        message = tr(
            "{place} now has the files of version {old}, as version {new}. Undo that with `hive rollback {last}`.",
            place=tr("the branch {branch}", branch=latest.branch) if latest.branch else checkpoint.project,
            old=latest.restores,
            new=checkpoint.version,
            last=checkpoint.version - 1,
        )
        click.echo(message, err=as_json)
        if as_json:
            print_json(outcome_of(found).to_json())
