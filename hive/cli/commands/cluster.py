"""`hive cluster`."""

import os
from typing import TYPE_CHECKING

import click

from hive.i18n import tr

if TYPE_CHECKING:
    from hive.settings.schema import Settings


@click.group(help=tr("Run builds' attempts on other machines. The cluster section of hive.json sets it up."))
def command() -> None:
    pass


@command.command(help=tr("Run the scheduler, at the address in cluster.scheduler."))
def scheduler() -> None:
    settings = _settings()
    from hive.cluster.nodes import run_scheduler

    run_scheduler(settings, click.echo)


@command.command(help=tr("Take attempts from the scheduler, and run them in this machine's sandbox."))
@click.option(
    "--slots", type=click.IntRange(1, 256), help=tr("Attempts at once. By default, one for each core.")
)
@click.option("--name", help=tr("What builds call this worker. No two may share a name."))
def worker(slots: int | None, name: str | None) -> None:
    settings = _settings()
    from hive.cluster.nodes import run_worker

    run_worker(settings, slots or os.cpu_count() or 1, name, click.echo)


@command.command(help=tr("Show the scheduler's workers."))
def status() -> None:
    limits = _settings().cluster
    from hive.cluster.access import access_to
    from hive.cluster.dispatch import Dispatcher
    from hive.text import one_line

    dispatcher = Dispatcher(access := access_to(limits), limits.lease_seconds)
    workers = dispatcher.workers()
    dispatcher.close()
    click.echo(tr("Workers at {address}: {count}", address=access.address, count=len(workers)))
    for address, known in workers.items():
        busy = known["metrics"].get("task_counts", {}).get("executing", 0)
        load = tr("{busy} of {slots} slots busy", busy=busy, slots=known["nthreads"])
        click.echo(f"  {one_line(str(known['name']))}  {address}  {load}")


def _settings() -> "Settings":
    from hive.cluster.access import check_cluster
    from hive.settings.load import load_settings

    settings = load_settings()
    check_cluster(settings.cluster)
    return settings
