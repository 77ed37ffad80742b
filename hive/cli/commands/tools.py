"""`hive tools`."""

from typing import TYPE_CHECKING, Any

import click

from hive.cli.options import json_option
from hive.i18n import tr

if TYPE_CHECKING:
    from hive.settings.schema import Settings


@click.command(help=tr("List the toolkits, their tools and the roles that have them."))
@click.argument("toolkit", required=False)
@json_option
def command(toolkit: str | None, as_json: bool) -> None:
    from hive.cli.terminal.display import print_json
    from hive.roles.profiles import load_roles
    from hive.settings.load import load_settings

    settings = load_settings()
    roles = {name: list(role.tools) for name, role in load_roles(settings).items()}
    toolkits = _survey(roles, settings, toolkit)
    if as_json:
        print_json({"toolkits": toolkits})
    elif toolkit:
        _show_tools(toolkits)
    else:
        _show_toolkits(toolkits)


def _survey(roles: dict[str, list[str]], settings: "Settings", only: str | None) -> list[dict[str, Any]]:
    """Each toolkit with its tools and roles. Nothing is started, so an MCP server's tools are not known."""
    from hive.errors import UsageError
    from hive.tools.catalog import ALL_TOOLKITS, builtin, choose
    from hive.tools.reference import describe

    given = []
    for role, entries in roles.items():
        try:
            given += [(role, choice) for choice in choose(entries, settings)]
        except UsageError as error:
            click.echo(f"hive: {role}: {error}", err=True)
    names = [name for name in ALL_TOOLKITS if name != "mcp"] + [
        f"mcp:{name}" for name in settings.mcp_servers
    ]
    listed = choose([only] if only else names + [each.name for _, each in given], settings)
    kinds = {choice.name: choice.kind for choice in listed}
    if not only and not settings.mcp_servers:
        kinds["mcp"] = builtin("mcp")
    found = []
    for name, kind in kinds.items():
        holders = [(role, choice) for role, choice in given if choice.name == name]
        tools = [
            {**each, "roles": [role for role, choice in holders if choice.takes(each["name"])]}
            for each in describe(kind)
        ]
        found.append({"name": name, "roles": [role for role, _ in holders], "tools": tools})
    return found


def _show_toolkits(toolkits: list[dict[str, Any]]) -> None:
    rows = []
    for kit in toolkits:
        tools = ", ".join(each["name"] for each in kit["tools"])
        if kit["name"].partition(":")[0] == "mcp":
            tools = tr("those of a server in mcp_servers")
        roles = [
            role if all(role in each["roles"] for each in kit["tools"]) else tr("{role} (some)", role=role)
            for role in kit["roles"]
        ]
        rows.append((kit["name"], tools, ", ".join(roles)))
    _print_table((tr("Toolkit"), tr("Tools"), tr("Roles")), rows)
    click.echo("\n" + tr("`hive tools TOOLKIT` describes one. A role gets it from `tools:` in its profile."))


def _show_tools(toolkits: list[dict[str, Any]]) -> None:
    rows = [
        (f"{each['name']}({', '.join(each['parameters'])})", each["description"], ", ".join(each["roles"]))
        for kit in toolkits
        for each in kit["tools"]
    ]
    if rows:
        _print_table((tr("Tool"), tr("What it does"), tr("Roles")), rows)
    else:
        click.echo(tr("These tools are known only once the toolkit runs."))


def _print_table(headings: tuple[str, ...], rows: list[tuple[str, str, str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from hive.text import printable

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    Console(markup=False, highlight=False, emoji=False).print(table)
