"""`hive resume`."""

from pathlib import Path
from typing import Any

import click

from hive.cli.options import out_option, run_options
from hive.i18n import tr


@click.command(help=tr("Go on with a build after a crash, a stop, a question or a failure."))
@click.argument("build", required=False)
@click.option("--answer", metavar="TEXT", help=tr("Answer the Architect; `yes` confirms the brief."))
@click.option("--hint", metavar="TEXT", help=tr("Advice that every role sees from now on."))
@out_option
@run_options
def command(
    build: str | None,
    answer: str | None,
    hint: str | None,
    out: str | None,
    detach: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    from hive.cli import inputs, preflight
    from hive.cli.session import Session, with_flags
    from hive.errors import UsageError
    from hive.orchestrator.builds import find_build
    from hive.orchestrator.machine import State
    from hive.orchestrator.requests import checked_words
    from hive.orchestrator.run import Run
    from hive.recipes.variables import store_variables
    from hive.settings.load import load_settings

    def prepare(run: Run) -> None:
        now = run.checkpoint
        if answer is not None and now.state is not State.CONFIRMING:
            raise UsageError(
                tr("This build is not waiting for an answer. Use --hint, or `hive change` once it is DONE.")
            )
        if now.state is State.DONE:
            return
        flags["env"] = inputs.parse_variables(flags["env"])
        store_variables(run.build.folder, flags["env"])
        now.options = with_flags(now.options, flags)
        if out and (target := Path(out).expanduser().resolve()) != Path(now.options.out):
            if now.project or run.build.request.existing:
                raise UsageError(tr("This build already has its project. Leave out --out."))
            preflight.check_places(target, None)
            now.options.out = str(target)
        now.answer = now.answer if answer is None else checked_words(answer, run.settings)
        now.hint = now.hint if hint is None else checked_words(hint, run.settings)
        session.check(run.settings, now.options)
        run.record(tr("resumed"))

    session = Session(as_json)
    with session.guarded():
        session.carry_out(find_build(build), load_settings(), prepare, detach=detach)
