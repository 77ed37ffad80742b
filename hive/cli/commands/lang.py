"""`hive lang`."""

import click

from hive.i18n import language, language_from_environment, set_language, tr


@click.command(help=tr("Switch every message to Chinese or English, or show the language."))
@click.argument("choice", type=click.Choice(["zh", "en"], case_sensitive=False), required=False)
def command(choice: str | None) -> None:
    from hive.settings.load import save_settings

    if choice is None:
        click.echo(language())
        return
    save_settings({"language.default": choice})
    set_language(choice)
    click.echo(tr("HIVE now speaks {language}.", language={"en": "English", "zh": "中文"}[choice]))
    if language_from_environment() not in ("", choice):
        click.echo(tr("HIVE_LANG is set here, and wins until you unset it."), err=True)
