"""The command group: finds commands by module, and turns errors into one message and an exit status."""

import importlib
import pkgutil
import sys
from contextlib import suppress
from typing import Any

import click

from hive.cli import commands
from hive.cli.terminal.help import localise_click, summarise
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

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().main(*arguments, **options)
        except (HiveError, OSError) as cause:
            from hive.cli.failures import explained
            from hive.text import printable

            error = explained(cause) if isinstance(cause, OSError) else cause
            with suppress(OSError):
                click.echo(f"hive: {printable(str(error))}", err=True)
            sys.exit(error.exit_status)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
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
