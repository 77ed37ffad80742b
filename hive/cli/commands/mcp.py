"""`hive mcp`."""

import click

from hive.i18n import tr


@click.command(
    help=tr(
        "Serve HIVE to an MCP client over stdio. "
        "The tools are build, change, verify, ask, status, answer, resume and report."
    )
)
def command() -> None:
    from hive.settings.install import require_extra

    require_extra("mcp", "mcp")
    from hive.integrations.mcp_server import server

    server.run()
