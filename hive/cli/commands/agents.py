"""`hive agents`: the agents that the daemon runs."""

import click

from hive.cli.options import json_option
from hive.i18n import tr

DEFAULT_TOOLKITS = "a2a,notepad"


@click.group(invoke_without_command=True, help=tr("Create, instruct and remove the daemon's agents."))
@click.pass_context
def command(context: click.Context) -> None:
    if context.invoked_subcommand is None:
        context.invoke(list_agents)


@command.command(help=tr("Create an agent. It costs nothing until it has a goal."))
@click.argument("name")
@click.option("--role", default="", help=tr("What it is for. Other agents find it by this."))
@click.option(
    "--tools", default=DEFAULT_TOOLKITS, show_default=True, help=tr("Toolkits, separated by commas.")
)
@click.option("--model", help=tr("Its model, if not the one in your settings."))
@click.option("--base-url", help=tr("A Chat Completions server for that model."))
def add(name: str, role: str, tools: str, model: str | None, base_url: str | None) -> None:
    from hive.daemon.agents import roster

    agent = roster.add(name, role, tools, model, base_url)
    click.echo(tr('Created {name}. Give it a goal with: hive agents tell {name} "…"', name=agent.name))


@command.command(help=tr("Give an agent a goal."))
@click.argument("name")
@click.argument("goal")
@click.option(
    "--every", type=click.IntRange(1, 10**9), metavar="N", help=tr("Repeat it every N daemon cycles.")
)
def tell(name: str, goal: str, every: int | None) -> None:
    from hive.daemon.agents import roster
    from hive.daemon.control import daemon_status

    new_id = roster.tell(name, goal, every)
    click.echo(tr("Queued {id}. See the outcome with: hive agents show {name}", id=new_id, name=name))
    if not daemon_status().running:
        click.echo(tr("The daemon is not running. `hive start` starts it."))


@command.command("list", help=tr("List the agents, and the tokens they have spent today."))
@json_option
def list_agents(as_json: bool) -> None:
    from hive.cli.terminal.display import print_json
    from hive.daemon.agents import roster
    from hive.text import one_line

    overview = roster.overview()
    if as_json:
        print_json(overview)
        return
    if not overview.agents:
        click.echo(tr('There are no agents. Create one with: hive agents add NAME --role "…"'))
        return
    width = max(len(entry.agent.agent_id) for entry in overview.agents)
    for entry in overview.agents:
        if not entry.goals:
            activity = tr("idle")
        elif entry.goals[0].result:
            activity = tr("waits: {reason}", reason=one_line(entry.goals[0].result, 300))
        else:
            activity = tr("goals: {count}", count=len(entry.goals))
        if entry.schedules:
            activity += ", " + tr("schedules: {count}", count=len(entry.schedules))
        role = one_line(entry.agent.role, 60)
        click.echo(f"{entry.agent.agent_id:<{width}}  [{activity}]  {role}".rstrip())
    click.echo(
        tr("Tokens today: {spent:,} of {cap:,}", spent=overview.tokens_today, cap=overview.daily_tokens)
    )


@command.command(help=tr("Show an agent's schedules, latest goals and results."))
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    from textwrap import indent

    from hive.cli.terminal.display import print_json
    from hive.daemon.agents import roster
    from hive.text import one_line, printable

    entry = roster.describe(name)
    if as_json:
        print_json(entry)
        return
    agent = entry.agent
    click.echo(f"{agent.agent_id} [{_in_words(agent.status)}]  {one_line(agent.role, 300)}".rstrip())
    click.echo(tr("Toolkits: {names}", names=agent.toolkits.replace(",", ", ") or "-"))
    if entry.workspace:
        click.echo(tr("Workspace: {path}", path=entry.workspace))
    for schedule in entry.schedules:
        every = tr("every {count} cycles", count=schedule.every_n_cycles)
        click.echo(f"\n{schedule.schedule_id} [{every}]  {one_line(schedule.objective)}")
    for goal in entry.goals:
        click.echo(f"\n{goal.goal_id} [{_in_words(goal.status)}]  {one_line(goal.objective)}")
        if goal.result:
            click.echo(indent(printable(goal.result), "    "))


@command.command(help=tr("Cancel one of an agent's goals or schedules."))
@click.argument("name")
@click.argument("item", metavar="ID")
def cancel(name: str, item: str) -> None:
    from hive.daemon.agents import roster

    roster.cancel(name, item)
    click.echo(tr("Cancelled {id}.", id=item))


@command.command(
    help=tr("Remove an agent with its goals, schedules and sub-agents. Its notes and files stay.")
)
@click.argument("name")
def remove(name: str) -> None:
    from hive.daemon.agents import roster

    click.echo(tr("Removed {name}.", name=roster.remove(name).name))


def _in_words(status: str) -> str:
    words = {
        "alive": tr("alive"),
        "pending": tr("pending"),
        "completed": tr("completed"),
        "failed": tr("failed"),
        "cancelled": tr("cancelled"),
        "expired": tr("expired"),
        "terminated": tr("terminated"),
    }
    return words.get(status, status)
