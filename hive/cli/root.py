"""The command group: finds commands by module, and turns errors into one message and an exit status."""

import importlib
import pkgutil
from typing import Any

import click

from hive.cli import commands
from hive.cli.help import localise_click, summarise
from hive.errors import HiveError, Interrupted
from hive.i18n import tr

localise_click()


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        summarise(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HiveError as error:
            from hive.text import printable

            click.echo(f"hive: {printable(str(error))}", err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            ctx.exit(Interrupted.exit_status)


@click.group(
    cls=Commands,
    help=tr("Turn an idea into a tested project. DONE is decided by code, from evidence."),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="hive-builder")
def cli() -> None:
    pass
