"""What is settled before a build runs, so that nothing is paid for in vain."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from hive.engines.choice import pick_engine
from hive.errors import UsageError, Waiting
from hive.i18n import tr
from hive.orchestrator.checkpoint import Options
from hive.orchestrator.providers import endpoint_for
from hive.roles.profiles import load_roles
from hive.settings.endpoint import Endpoint
from hive.settings.install import require_extra
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.workspace import projects
from hive.workspace.sandbox import UNCONFINED, Sandbox, find_sandbox


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def check_places(out: Path | None, existing: Path | None) -> None:
    if out:
        projects.require_free(out)
    if existing:
        projects.locate(existing)


def check_setup(settings: Settings, options: Options) -> set[Endpoint]:
    """The models in use. Raises where a model, an engine or a role's tools cannot work."""
    from hive.tools.registry import check_tools

    roles = load_roles(settings)
    endpoints = {name: endpoint_for(role, settings, options) for name, role in roles.items()}
    for role in roles.values():
        with _blaming_tools_of(role.name):
            check_tools(role.tools, settings)
    pick_engine((options.engine or settings.coder.engine).lower(), settings, endpoints["coder"], warn_once)
    if any(endpoint.provider == "embedded" for endpoint in endpoints.values()):
        from hive.models.embedded import load_library

        load_library()
    if options.thorough:
        require_extra("thorough", "coverage")
        require_extra("thorough", "mutmut.mutation.mutators")
    if settings.cluster.scheduler:
        from hive.cluster.access import check_cluster

        check_cluster(settings.cluster)
    return set(endpoints.values())


def try_servers(settings: Settings, sandbox: Sandbox) -> None:
    from hive.tools.mcp.probe import check_servers

    for role in load_roles(settings).values() if settings.mcp_servers else ():
        with _blaming_tools_of(role.name):
            check_servers(role.tools, settings, sandbox)


@contextmanager
def _blaming_tools_of(role: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"profiles/{role}/config.yaml: tools: {error}") from error


def sandbox_for(settings: Settings, options: Options) -> Sandbox:
    """Consent to go without one is given explicitly, and is stored in `options`. --yes does not give it."""
    if sandbox := find_sandbox(settings.sandbox.backend):
        return sandbox
    warning = tr("No sandbox works on this machine, so generated code would run with all your rights.")
    if not options.no_sandbox and has_terminal() and not options.yes:
        options.no_sandbox = click.confirm(f"{warning} {tr('Go on?')}", err=True)
    if not options.no_sandbox:
        raise UsageError(f"{warning} {tr('Install bubblewrap, or consent with --no-sandbox.')}")
    warn_once(warning)
    return UNCONFINED


def fetch_embedded(model: str, *, yes: bool) -> None:
    from hive.models.embedded import download, pending_download

    click.echo(
        tr(
            "No model is configured, so the embedded {model} runs. It can write one small function, given two "
            "examples, in some minutes. For more, set a provider key or run `hive setup`.",
            model=model,
        ),
        err=True,
    )
    if not (size := pending_download(model)):
        return
    notice = tr("It has to be downloaded first: {size:.1f} GB.", size=size / 1e9)
    if not yes and not (has_terminal() and click.confirm(f"{notice} {tr('Go on?')}", err=True)):
        raise Waiting(f"{notice} {tr('Allow that with `hive resume --yes`.')}")
    if yes:
        click.echo(notice, err=True)
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    with Progress(
        *Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)
    ) as progress:
        bar = progress.add_task(tr("Downloading"), total=size)
        download(model, lambda done, total: progress.update(bar, completed=done, total=total))
