"""`hive init`."""

import click

from hive.i18n import tr


@click.command(help=tr("Write hive.json and teach Hermes to use HIVE. Safe to repeat."))
def command() -> None:
    from hive.cli.setup.home import describe, furnish
    from hive.cli.terminal.display import say
    from hive.errors import UsageError
    from hive.settings.load import load_settings
    from hive.settings.resolve import resolve_endpoint

    furnish()
    say()
    try:
        endpoint = resolve_endpoint(load_settings())
    except UsageError as error:
        say(tr("No model is ready yet. {why}", why=error))
        return
    say(tr("Model: {model}", model=describe(endpoint)))
    if endpoint.provider == "embedded":
        say(tr("That is a small model. To use a provider or a server of your own, run: hive setup"))
    say(tr('Ask Hermes to build something, or run: hive build "A CLI calculator"'))
