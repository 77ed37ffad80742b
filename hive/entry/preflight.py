"""What is settled before a build runs, so that nothing is paid for in vain."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import structs

from hive.builds.checkpoint import Options
from hive.engines.choice import pick_engine
from hive.entry.questions import Ask, Question, consents
from hive.errors import UsageError, Waiting
from hive.i18n import tr
from hive.orchestrator.providers import endpoint_for
from hive.progress import Progress, publish
from hive.roles.context import OUTSIDE_THE_REQUEST
from hive.roles.profiles import load_roles
from hive.settings.endpoint import Endpoint
from hive.settings.install import require_extra
from hive.settings.load import warn_once
from hive.settings.schema import Settings
from hive.workspace.sandbox import UNCONFINED, Sandbox, find_sandbox


def check_setup(settings: Settings, options: Options, *, has_images: bool = False) -> set[Endpoint]:
    """The models in use. Raises where a model, an engine or a role's tools cannot work."""
    from hive.tools.registry import check_tools

    roles = load_roles(settings)
    endpoints = {name: endpoint_for(role, settings, options) for name, role in roles.items()}
    for role in roles.values():
        with _blaming_tools_of(role.name):
            check_tools(role.tools, settings, in_build=True)
    pick_engine(
        (options.engine or settings.coder.engine).lower(),
        settings,
        endpoints["coder"],
        warn_once,
        has_images=has_images,
    )
    in_use = {
        *endpoints.values(),
        *(endpoint_for(role, settings, options, is_retry=True) for role in roles.values()),
    }
    for endpoint in in_use:
        if endpoint.provider in ("bedrock", "vertex"):
            from hive.models.clients import load_sdk

            load_sdk(endpoint)
    if any(endpoint.provider == "embedded" for endpoint in in_use):
        from hive.models.embedded import load_library

        load_library()
    for role in (role for role in roles.values() if has_images and role.name not in OUTSIDE_THE_REQUEST):
        for is_retry in (False, True):
            _require_sight(endpoint_for(role, settings, options, is_retry=is_retry), role.name, settings)
    if options.thorough:
        require_extra("thorough", "coverage")
        require_extra("thorough", "mutmut.mutation.mutators")
    if settings.cluster.scheduler:
        from hive.cluster.access import check_cluster

        check_cluster(settings.cluster)
    return in_use


def _require_sight(endpoint: Endpoint, role: str, settings: Settings) -> None:
    from hive.models.connection import Connection

    if endpoint.provider == "embedded" or not Connection(endpoint, settings).takes_images():
        raise UsageError(
            tr(
                "{model}, the model of the {role}, is not known to take images. Choose another --model, or "
                "describe the image in words. If it does take them, set model.images to true in hive.json.",
                model=endpoint.model,
                role=role,
            )
        )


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


def sandbox_for(settings: Settings, options: Options, ask: Ask | None) -> tuple[Sandbox, Options]:
    """Consent to go without one is given explicitly, and is kept in the options. --yes does not give it."""
    if sandbox := find_sandbox(settings.sandbox.backend):
        return sandbox, options
    warning = tr("No sandbox works on this machine, so generated code would run with all your rights.")
    if not (options.no_sandbox or (not options.yes and consents(ask, Question("no_sandbox", warning)))):
        raise UsageError(f"{warning} {tr('Install bubblewrap, or consent with --no-sandbox.')}")
    warn_once(warning)
    return UNCONFINED, structs.replace(options, no_sandbox=True)


def fetch_embedded(model: str, ask: Ask | None, *, yes: bool) -> None:
    from hive.models.weights import download, pending_download

    warn_once(
        tr(
            "No model is configured, so the embedded {model} runs. It can write one small function, given two "
            "examples, in some minutes. For more, set a provider key or run `hive setup`.",
            model=model,
        ),
    )
    if not (size := pending_download(model)):
        return
    notice = tr("It has to be downloaded first: {size:.1f} GB.", size=size / 1e9)
    if yes:
        warn_once(notice)
    elif not consents(ask, Question("download", notice)):
        raise Waiting(f"{notice} {tr('Allow that with `hive resume --yes`.')}")
    publish(Progress("activity", tr("Downloading")))
    download(
        model,
        lambda done, total: publish(
            Progress("output", f"{tr('Downloading')}: {done / 1e6:,.0f} / {total / 1e6:,.0f} MB")
        ),
    )
