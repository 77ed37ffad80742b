"""`hive stop`."""

import click

from hive.i18n import tr


@click.command(help=tr("Stop the daemon. Its builds and goals go on at the next start."))
@click.option("--not-at-login", is_flag=True, help=tr("Also stop starting it at login."))
def command(not_at_login: bool) -> None:
    from hive.daemon import control, login

    if not_at_login:
        login.disable()
        click.echo(tr("The daemon will not start at login."))
    pid = control.stop_daemon()
    click.echo(tr("Stopped the daemon (pid {pid}).", pid=pid) if pid else tr("The daemon is not running."))
