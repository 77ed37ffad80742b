"""`hive start`."""

import click

from hive.i18n import tr


@click.command(help=tr("Start the daemon, which runs queued builds and your agents."))
@click.option("--foreground", is_flag=True, help=tr("Stay in this terminal; Ctrl-C stops it."))
@click.option(
    "--test-mode",
    is_flag=True,
    envvar="HIVE_TEST_MODE",
    help=tr("Give agents fixed replies, and leave builds queued."),
)
@click.option("--at-login", is_flag=True, help=tr("Also start it at every login (systemd or launchd)."))
def command(foreground: bool, test_mode: bool, at_login: bool) -> None:
    from hive.cli.terminal.display import say
    from hive.daemon import control, login
    from hive.daemon.queue.caps import Caps
    from hive.errors import UsageError
    from hive.settings.load import load_settings

    if at_login and test_mode:
        raise UsageError(tr("Test mode is for one run. Leave out --at-login or --test-mode."))
    settings = load_settings()
    caps = Caps.from_settings(settings.daemon)
    if at_login:
        click.echo(tr("The daemon will start at login, from {path}", path=login.enable()))
        if control.daemon_status().running:
            return
    if foreground:
        from hive.daemon.foreground import run_in_foreground

        run_in_foreground(test_mode=test_mode)
        return
    click.echo(tr("The daemon is running (pid {pid}).", pid=control.start_in_background(test_mode=test_mode)))
    if test_mode:
        click.echo(tr("Test mode: agents get fixed replies, and queued builds stay queued."))
    else:
        click.echo(
            tr("Builds at once: {machine} in all, {agent} an agent.", machine=caps.machine, agent=caps.agent)
        )
    if server := settings.remote.server:
        say(tr("It takes tasks from {server}. `hive status` shows the connection.", server=server))
    click.echo(tr("Log: {path}", path=control.daemon_status().log))
