"""`hive log`."""

import time
from itertools import chain

import click

from hive.cli.options import json_option
from hive.i18n import tr


@click.command(help=tr("Show what happened in a build and why, by task."))
@click.argument("build", required=False)
@click.option("--task", metavar="ID", help=tr("Only this task."))
@click.option("--full", is_flag=True, help=tr("Also show prompts, replies and tool results."))
@json_option
def command(build: str | None, task: str | None, full: bool, as_json: bool) -> None:
    from hive.cli.choosing import chosen_build
    from hive.cli.terminal.display import print_json
    from hive.cli.terminal.events import describe, details
    from hive.errors import UsageError
    from hive.storage.audit import Event
    from hive.text import one_line, printable

    found = chosen_build(build)
    audit = found.audit()
    groups: dict[str, list[Event]] = {}
    for event in audit.events():
        if not task or task.lower() in (event.task.lower(), event.task.lower().partition(".")[0]):
            groups.setdefault(event.task, []).append(event)
    for name in audit.damaged:
        click.echo("hive: " + tr("audit/{name} is damaged, and is left out.", name=printable(name)), err=True)
    if task and not groups:
        raise UsageError(
            tr("Nothing has happened in a task {task!r}. `hive status` lists the tasks.", task=task)
        )
    if as_json:
        events = sorted(chain(*groups.values()), key=lambda event: event.number)
        return print_json({"build": found.id, "events": events})
    for key, events in groups.items():
        title = f"{key}: {one_line(found.task(key).title)}" if key else tr("Build {build}", build=found.id)
        click.secho(title, bold=True)
        for event in (event for event in events if event.summary or full):
            when = time.strftime("%H:%M:%S", time.localtime(event.time))
            try:
                headline, more = describe(event), details(event, full=full)
            except (KeyError, TypeError, AttributeError):
                headline, more = one_line(event.summary, 400), tr("The rest of this event is damaged.")
            click.echo(f"  {event.number:>4} {when}  {headline}")
            for line in more.splitlines():
                click.echo(f"{'':18}{line}")
    return None
