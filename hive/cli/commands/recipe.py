"""`hive recipe`."""

from typing import Any

import click

from hive.cli.options import env_option, json_option
from hive.i18n import tr


@click.command(
    short_help=tr("Find, prove and show how a repository is set up and checked."),
    help=tr(
        "Find, prove and show how the repository at DIR is set up and checked, then run all its tests and checks. "
        "Where detection fails and a model is configured, the setup role is asked."
    ),
)
@click.argument("folder", metavar="[DIR]", default=".")
@click.option("--save", is_flag=True, help=tr("Write it to .hive/recipe.toml, for you to edit."))
@click.option("--save-home", is_flag=True, help=tr("Write it to your HIVE home instead."))
@click.option("--quick", is_flag=True, help=tr("Prove it, but do not run all the tests and checks."))
@click.option("--no-model", is_flag=True, help=tr("Do not ask the setup role."))
@click.option("--model", metavar="NAME", help=tr("The model for the setup role."))
@click.option("--base-url", metavar="URL", help=tr("A Chat Completions server; a key is optional."))
@click.option("--yes", "-y", is_flag=True, help=tr("Ask nothing."))
@click.option(
    "--no-sandbox",
    is_flag=True,
    help=tr("Where no sandbox works, consent to running generated code without one."),
)
@env_option
@json_option
def command(folder: str, save: bool, save_home: bool, as_json: bool, **flags: Any) -> None:
    from pathlib import Path

    from hive.builds.checkpoint import Options
    from hive.cli.session import Session
    from hive.cli.terminal.display import print_json
    from hive.cli.terminal.recipe_screen import survey_lines
    from hive.cli.terminal.screens import show
    from hive.cli.terminal.views import PlainView, has_terminal
    from hive.entry import inputs, preflight
    from hive.orchestrator.survey import survey
    from hive.recipes.variables import values_of
    from hive.settings.load import load_settings

    view = PlainView()
    with Session(as_json).guarded():
        settings, passed = load_settings(), inputs.parse_variables(flags["env"])
        options = Options(
            flags["yes"], flags["model"] or "", flags["base_url"] or "", no_sandbox=flags["no_sandbox"]
        )
        found = survey(
            Path(folder).expanduser().resolve(),
            settings,
            preflight.sandbox_for(settings, options, view.ask if has_terminal() else None)[0],
            options=None if flags["no_model"] else options,
            passed=values_of(passed),
            runs_all=not flags["quick"],
            save="home" if save_home else "repository" if save else "",
            on_event=view.show,
        )
    show(survey_lines(found), err=as_json)
    if as_json:
        print_json(found)
    raise SystemExit(0 if found.proved else 4)
