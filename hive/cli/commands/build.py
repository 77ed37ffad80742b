"""`hive build`."""

from pathlib import Path
from typing import Any

import click

from hive.cli.options import check_option, out_option, run_options
from hive.i18n import tr


@click.command(help=tr("Build a tested project from IDEA. With -, the idea is read from stdin."))
@click.argument("idea", required=False)
@click.option("--file", metavar="SPEC", help=tr("Read the idea from a file."))
@click.option("--brief", "brief_file", metavar="FILE", help=tr("Start from a ready brief, with no dialogue."))
@out_option
@click.option(
    "--in",
    "existing",
    metavar="DIR",
    help=tr("Change this git repository, or this folder in one, on a new branch."),
)
@check_option
@click.option(
    "--stack", metavar="NAME", help=tr("python, node, react, fullstack, go, rust, java, or one of your own.")
)
@click.option("--queue", is_flag=True, help=tr("Hand the build to the daemon."))
@click.option("--agent", default="default", metavar="NAME", help=tr("Whose queue it joins."))
@run_options
def command(
    idea: str | None,
    file: str | None,
    brief_file: str | None,
    out: str | None,
    existing: str | None,
    checks: tuple[str, ...],
    queue: bool,
    agent: str,
    detach: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    from hive.cli import inputs, preflight
    from hive.cli.session import Session, with_flags
    from hive.errors import UsageError
    from hive.orchestrator.checkpoint import Options
    from hive.orchestrator.requests import checked_words, create_build
    from hive.settings.load import load_settings

    session = Session(as_json)
    with session.guarded():
        if out and existing:
            raise UsageError(tr("--in delivers a branch in that repository. Leave out --out."))
        settings, words, brief = load_settings(), inputs.read_words(idea, file), None
        if brief_file:
            brief = inputs.parse_brief(brief_file, checked_words(inputs.read_text(brief_file), settings))
            words = words or brief.summary or brief.requirements[0]
        words = checked_words(words, settings)
        target, repository = (Path(name).expanduser().resolve() if name else None for name in (out, existing))
        commands = inputs.checked_commands(checks, settings)
        flags["env"] = inputs.parse_variables(flags["env"])
        options = with_flags(Options(out=str(target or ""), checks=commands), flags)
        preflight.check_places(target, repository)
        session.check(settings, options)
        session.build = build = create_build(
            words, options, settings, existing=repository, brief=brief, variables=flags["env"]
        )
        if queue:
            from hive.daemon.control import daemon_status
            from hive.daemon.queue import enqueue

            enqueue(build.id, project=str(repository or target or build.id), agent=agent)
            idle = "" if daemon_status().running else " " + tr("It waits for `hive start`.")
            session.announce(tr("Build {build} is queued.", build=build.id) + idle)
        session.carry_out(build, settings, lambda run: None, detach=detach)
