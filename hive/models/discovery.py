"""What a compatible server really serves, from its own endpoints."""

import re
from contextlib import suppress
from typing import Any

import httpx2
from socksio import SOCKSError

from hive.models.types import Capabilities

SMALL_PARAMETERS = 4_000_000_000
_LOOKUP_SECONDS = 2
_LOAD_SECONDS = 30
_OLLAMA_DEFAULT_CONTEXT = 4096


def discover(http: httpx2.Client, base_url: str, model: str) -> Capabilities | None:
    """None if the server does not say. Only a server that names itself is asked for more than its list."""
    root = base_url.removesuffix("/v1")
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        listed = _fetch(http, f"{base_url}/models")["data"]
        named = [entry for entry in listed if entry["id"] in (model, f"{model}:latest")]
        entry = named[0] if named or len(listed) != 1 else listed[0]
        if entry.get("owned_by") == "llamacpp":
            return _llama_cpp(http, root, entry)
        if entry.get("owned_by") == "organization_owner":
            return _lm_studio(http, root, entry["id"])
        # Ollama lists every model as name:tag, owned by the name's namespace.
        namespace = entry["id"].split("/")[-2] if "/" in entry["id"] else "library"
        if entry.get("owned_by") == namespace and ":" in entry["id"]:
            return _ollama(http, root, entry["id"]) if named else None
        if context := entry.get("max_model_len") or entry.get("context_length"):
            size = (
                parameters_in_name(entry.get("root") or entry["id"])
                if entry.get("owned_by") == "vllm"
                else None
            )
            return _capabilities(context, True, size)
    return None


def parameters_in_name(name: str) -> float | None:
    found = re.search(r"(?<![\w.])(\d+(?:\.\d+)?)([bm])(?![a-z0-9])", name, re.I)
    return float(found[1]) * (1e9 if found[2] in "bB" else 1e6) if found else None


def _llama_cpp(http: httpx2.Client, root: str, entry: dict[str, Any]) -> Capabilities:
    properties = _fetch(http, f"{root}/props")
    facts = entry.get("meta") or {}
    context = properties.get("default_generation_settings", {}).get("n_ctx") or facts["n_ctx"]
    tools = properties.get("chat_template_caps", {}).get("supports_tool_calls", True)
    return _capabilities(
        context, tools, facts.get("n_params"), properties.get("modalities", {}).get("vision")
    )


def _lm_studio(http: httpx2.Client, root: str, model: str) -> Capabilities:
    """Only a loaded model has a context. For another, the first overflow tells it."""
    [entry] = (each for each in _fetch(http, f"{root}/api/v0/models")["data"] if each["id"] == model)
    context = entry.get("loaded_context_length") or Capabilities().context_tokens
    return _capabilities(context, True, parameters_in_name(model), entry.get("type") == "vlm" or None)


def _ollama(http: httpx2.Client, root: str, model: str) -> Capabilities:
    def served_context() -> int | None:
        running = _fetch(http, f"{root}/api/ps").get("models") or ()
        return next((each.get("context_length") for each in running if each["name"] == model), None)

    shown = _fetch(http, f"{root}/api/show", {"model": model})
    facts, has_tools = shown.get("model_info") or {}, "tools" in shown.get("capabilities", ["tools"])
    sees = "vision" in shown["capabilities"] if "capabilities" in shown else None
    if shown.get("remote_host") or model.endswith(("-cloud", ":cloud")):  # served with its whole context
        whole = (size for name, size in facts.items() if name.endswith(".context_length"))
        return _capabilities(next(whole, Capabilities().context_tokens), has_tools, None, sees)
    parameters = shown["model_info"].get("general.parameter_count")
    if (context := served_context()) is None:
        # Ollama tells the context that it serves only for a loaded model. An empty prompt loads it.
        _fetch(http, f"{root}/api/generate", {"model": model}, _LOAD_SECONDS)
        context = served_context()
    configured = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters", ""), re.M)
    context = context or (int(configured[1]) if configured else _OLLAMA_DEFAULT_CONTEXT)
    return _capabilities(context, has_tools, parameters, sees)


def _capabilities(
    context: int, tools: bool, parameters: float | None, images: bool | None = None
) -> Capabilities:
    if context <= 0:
        raise ValueError(context)
    small = parameters is not None and 0 < parameters < SMALL_PARAMETERS
    return Capabilities(int(context), bool(tools) and not small, small, images)


def _fetch(http: httpx2.Client, url: str, body: object = None, seconds: float = _LOOKUP_SECONDS) -> Any:
    try:
        return (
            http.request("POST" if body else "GET", url, json=body, timeout=seconds).raise_for_status().json()
        )
    except (httpx2.HTTPError, httpx2.InvalidURL, SOCKSError, ValueError):
        return {}
