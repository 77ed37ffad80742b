"""`hive setup`."""

import click

from hive.i18n import tr


@click.command(help=tr("Detect providers and coding engines, and save your choices."))
@click.option("--no-interactive", is_flag=True, help=tr("Ask nothing; what no option names stays as it is."))
@click.option("--provider", metavar="NAME", help=tr("A provider, embedded, or auto to follow Hermes."))
@click.option("--model", metavar="NAME", help=tr("The model for every role."))
@click.option(
    "--stronger", metavar="NAME", help=tr("A model that takes over after a failed attempt, or none.")
)
@click.option("--base-url", metavar="URL", help=tr("A server that speaks Chat Completions."))
@click.option("--api-key-env", metavar="NAME", help=tr("The variable that holds the key."))
@click.option("--engine", metavar="NAME", help=tr("Who writes the code: auto, llm or an installed engine."))
@click.option("--language", type=click.Choice(["en", "zh"], case_sensitive=False), help=tr("For messages."))
@click.option("--server", metavar="URL", help=tr("An AgentsHive server for the daemon to work for, or none."))
@click.option("--token", metavar="TOKEN", help=tr("That server's backend token. Leave it out to be asked."))
@click.option(
    "--enable",
    metavar="NAME",
    multiple=True,
    help=tr("A coding CLI that the server may use, or none; repeatable."),
)
@click.option(
    "--max-concurrency", type=click.IntRange(min=1), metavar="N", help=tr("How much the daemon runs at once.")
)
def command(
    no_interactive: bool,
    server: str | None,
    token: str | None,
    enable: tuple[str, ...],
    max_concurrency: int | None,
    **choices: str | None,
) -> None:
    from hive.cli.setup.wizard import Choices, Wizard

    if (server, token, enable, max_concurrency) == (None, None, (), None):
        Wizard(Choices(**choices)).run(interactive=not no_interactive)
        return
    from hive.cli.setup.server import ServerSetup

    remote = ServerSetup(server, token, enable, max_concurrency, interactive=not no_interactive)
    if any(choices.values()):
        Wizard(Choices(**choices)).run(interactive=not no_interactive)
        click.echo()
    remote.save()
