"""Providers whose address follows from a resource, a region or a project."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import Hermes
from hive.settings.schema import Wire

_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_PROJECTS = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")


def is_azure(url: str) -> bool:
    return (urlsplit(url).hostname or "").endswith(_AZURE_HOSTS) and "/anthropic" not in url


def is_openai(url: str) -> bool:
    """Its regional hosts too."""
    return f".{urlsplit(url).hostname}".endswith(".api.openai.com")


def completed(endpoint: Endpoint, hermes: Hermes) -> Endpoint:
    """The endpoint with its full address, and the wire format that is served there."""
    if endpoint.provider == "azure" or is_azure(endpoint.base_url):
        return _azure(endpoint)
    if endpoint.provider == "bedrock":
        return _bedrock(endpoint, hermes)
    if endpoint.provider == "vertex":
        return _vertex(endpoint, hermes)
    if endpoint.provider == "gemini" and endpoint.base_url.endswith("/v1beta"):
        return replace(endpoint, base_url=f"{endpoint.base_url}/openai")  # Hermes names the native API
    return endpoint


def _azure(endpoint: Endpoint) -> Endpoint:
    """Takes the resource's address, or the whole target that Azure's portal shows."""
    if not endpoint.base_url:
        raise UsageError(
            tr("Azure needs your resource's address. Set AZURE_OPENAI_ENDPOINT, or model.base_url.")
        )
    url = urlsplit(endpoint.base_url)
    path = url.path.removesuffix("/responses")
    if path in ("", "/openai"):
        path = "/openai" if "api-version=" in url.query else "/openai/v1"
    wire: Wire = "responses" if path in ("/openai", "/openai/v1") else "chat"
    model = endpoint.model or path.partition("/deployments/")[2]
    base_url = url._replace(path=path).geturl()
    return replace(endpoint, provider="azure", base_url=base_url, wire=wire, model=model)


def _bedrock(endpoint: Endpoint, hermes: Hermes) -> Endpoint:
    if not re.search("claude|^arn:", endpoint.model):
        raise UsageError(
            tr(
                "The provider bedrock serves Claude. For {model}, pass --base-url with Bedrock's "
                "OpenAI-compatible address, and put a Bedrock API key in HIVE_API_KEY.",
                model=endpoint.model,
            )
        )
    in_url = re.search(r"//bedrock-runtime\.([\w-]+)\.", endpoint.base_url)
    region = in_url[1] if in_url else endpoint.region
    region = _part(region, hermes, "region", "AWS_REGION", "AWS_DEFAULT_REGION")
    url = endpoint.base_url or f"https://bedrock-runtime.{region}.amazonaws.com"
    return replace(endpoint, base_url=url, region=region, wire="messages")


def _vertex(endpoint: Endpoint, hermes: Hermes) -> Endpoint:
    is_claude = endpoint.model.startswith("claude")
    project = _part(endpoint.project, hermes, "project", *(_PROJECTS if is_claude else _PROJECTS[::-1]))
    region = endpoint.region or hermes.variable("CLOUD_ML_REGION") or hermes.variable("GOOGLE_CLOUD_LOCATION")
    region = _part(region or "global", hermes, "region", "GOOGLE_CLOUD_LOCATION")
    host = f"aiplatform.{region}.rep" if region in ("us", "eu") else f"{region}-aiplatform"
    url = endpoint.base_url or f"https://{host.removeprefix('global-')}.googleapis.com/v1"
    endpoint = replace(endpoint, base_url=url, region=region, project=project, wire="messages")
    if is_claude:
        return endpoint
    if "/projects/" not in url:
        url += f"/projects/{project}/locations/{region}/endpoints/openapi"
    model = endpoint.model if "/" in endpoint.model else f"google/{endpoint.model}"
    return replace(endpoint, base_url=url, model=model, wire="chat")


def _part(given: str, hermes: Hermes, setting: str, *variables: str) -> str:
    """A region or a project. It becomes part of an address, so it must be a plain name."""
    value = given or next(filter(None, map(hermes.variable, variables)), "")
    if not re.fullmatch(r"[a-z0-9-]+" if setting == "region" else r"\w[\w.:-]*", value, re.ASCII):
        raise UsageError(
            tr(
                "This provider needs a valid model.{setting}. Set it in hive.json, or set {variable}.",
                setting=setting,
                variable=variables[0],
            )
        )
    return value
