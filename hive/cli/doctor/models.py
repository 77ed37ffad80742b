"""Checks of keys and models."""

import asyncio
import time
from dataclasses import replace

from msgspec import structs

from hive.builds.checkpoint import Options
from hive.cli.doctor.findings import Result
from hive.cli.setup.home import describe
from hive.cli.terminal.display import edit_command
from hive.errors import HiveError, UsageError
from hive.i18n import tr
from hive.models import connect
from hive.models.types import Message, Request
from hive.orchestrator.providers import endpoint_for
from hive.roles.profiles import load_roles
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import Hermes
from hive.settings.install import install_command
from hive.settings.paths import hermes_home
from hive.settings.providers import Providers
from hive.settings.schema import Requests, Settings
from hive.settings.secrets import mask

_ONE_TRY = Requests(deadline_seconds=60, local_deadline_seconds=120, max_tries=1)


def check_keys(settings: Settings) -> list[Result]:
    hermes = Hermes(hermes_home())
    try:
        providers = Providers(settings, hermes)
        endpoints = [providers.named(name) for name in providers.with_keys()]
        in_file = set(hermes.env)
    except UsageError as error:
        return [Result("fail", str(error), edit_command(hermes.env_file))]
    in_use = [found for found in endpoints_in_use(settings) if isinstance(found, Endpoint)]
    keys = {found.key_setting: found.api_key for found in endpoints + in_use if found.api_key}
    results = [Result("ok", f"{mask(key)} {setting}") for setting, key in keys.items()]
    used = {found.key_setting for found in in_use}
    for known in providers.defaults.values():
        if known.api_key_env in used - in_file and hermes.config_file.exists():
            detail = tr(
                "Hermes hides {name} from the commands it runs. Put it in Hermes's .env too.",
                name=known.api_key_env,
            )
            results.append(Result("warn", detail, edit_command(hermes.env_file)))
    return results or [Result("skip", tr("no provider key is set"))]


def check_models(settings: Settings, offline: bool) -> list[Result]:
    return [
        Result("fail", found, "hive setup") if isinstance(found, str) else _try(found, settings, offline)
        for found in endpoints_in_use(settings)
    ]


def endpoints_in_use(settings: Settings) -> list[Endpoint | str]:
    """Each distinct model that a role would use, or the reason why it has none."""
    found: dict[object, Endpoint | str] = {}
    for is_retry in (False, True):
        for role in load_roles(settings, lambda warning: None).values():
            try:
                endpoint = endpoint_for(role, settings, Options(), is_retry=is_retry)
            except UsageError as error:
                found[str(error)] = str(error)
            else:
                found.setdefault(replace(endpoint.server, context_tokens=None, tool_calls=None), endpoint)
    return list(found.values())


def _try(endpoint: Endpoint, settings: Settings, offline: bool) -> Result:
    model = describe(endpoint)
    if endpoint.provider == "embedded" and (unready := _unready(endpoint)):
        return unready
    if offline:
        return Result("skip", tr("{model}; not asked", model=model))
    question = Message("user", "Reply with the word OK.")
    request = Request(
        messages=(question,),
        max_tokens=16 if endpoint.provider == "embedded" else 4096,  # an unknown model may think first
        headers={"X-Hive-Role": "doctor"},
    )
    started, endpoint = time.monotonic(), replace(endpoint, max_tokens=None)
    try:
        asyncio.run(connect(endpoint, structs.replace(settings, requests=_ONE_TRY)).generate(request))
    except HiveError as error:
        return Result("fail", f"{model}. {error}", "hive setup")
    seconds = f"{time.monotonic() - started:.1f}"
    return Result("ok", tr("{model}; answered in {seconds} s", model=model, seconds=seconds))


def _unready(endpoint: Endpoint) -> Result | None:
    """A check must not start a download of gigabytes."""
    from hive.models.weights import folder_of

    try:
        from hive.models.embedded import load_library

        load_library()
    except UsageError:
        detail = tr("There is no model. Choose a provider with `hive setup`, or install the embedded one:")
        return Result("fail", detail, install_command("embedded"))
    try:
        if folder_of(endpoint.model):
            return None
    except HiveError as error:
        return Result("fail", str(error), "hive setup")
    return Result(
        "warn", tr("{model} is not downloaded yet; the first build offers to", model=endpoint.model)
    )
