"""`hive change`."""

from typing import Any

import click

from hive.cli.options import build_option, check_option, run_options
from hive.i18n import tr


@click.command(help=tr("Make the next version of a finished project. Your own edits to it are kept."))
@click.argument("request", required=False)
@click.option("--file", metavar="SPEC", help=tr("Read the request from a file."))
@build_option
@check_option
@run_options
def command(
    request: str | None,
    file: str | None,
    build: str | None,
    checks: tuple[str, ...],
    detach: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    from hive.cli import inputs
    from hive.cli.session import Session, with_flags
    from hive.orchestrator.builds import find_build
    from hive.orchestrator.requests import checked_words, request_change
    from hive.orchestrator.run import Run
    from hive.recipes.variables import store_variables
    from hive.settings.load import load_settings

    def prepare(run: Run) -> None:
        flags["env"] = inputs.parse_variables(flags["env"])
        store_variables(run.build.folder, flags["env"])
        options = with_flags(run.checkpoint.options, {**flags, "yes": bool(flags["yes"])})
        options.checks = list(dict.fromkeys([*options.checks, *commands]))
        session.check(settings, options)
        run.checkpoint.options = options
        request_change(run, words)

    session = Session(as_json)
    with session.guarded():
        settings = load_settings()
        words = checked_words(inputs.read_words(request, file), settings)
        commands = inputs.checked_commands(checks, settings)
        session.carry_out(find_build(build), settings, prepare, detach=detach)
