"""`hive upgrade`."""

import sys

import click

from hive.i18n import tr


@click.command(help=tr("Upgrade HIVE from wherever it was installed."))
@click.option("--dry-run", is_flag=True, help=tr("Show the commands without running them."))
def command(dry_run: bool) -> None:
    import shlex
    import subprocess

    from governance.entropy import running_builds
    from hive.daemon.control import daemon_status
    from hive.errors import HiveError, Stopped
    from hive.settings.install import upgrade_steps
    from hive.settings.paths import workspaces_dir

    steps = upgrade_steps()
    if dry_run:
        click.echo("\n".join(map(shlex.join, steps)))
        return
    if running := running_builds(workspaces_dir()):
        raise Stopped(
            tr("{build} is running on this version. Upgrade once it has ended.", build=running[0].name)
        )
    # All that this process needs is loaded by now: the installer is about to replace its files.
    restart = tr("The daemon still runs the old version. Run: hive stop && hive start")
    daemon_runs = daemon_status().running
    # The new version's first start also brings the skill up to date.
    for step in [*steps, [sys.executable, "-P", "-m", "hive", "--version"]]:
        click.echo(f"$ {shlex.join(step)}")
        try:
            subprocess.run(step, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            why = error.strerror if isinstance(error, OSError) else tr("exit {code}", code=error.returncode)
            raise HiveError(
                tr("The upgrade stopped at `{command}` ({why}).", command=shlex.join(step), why=why)
            ) from None
    if daemon_runs:
        click.echo(restart)
