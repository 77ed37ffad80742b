"""What an installer needs from the user's settings to reach their package registries."""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template
from urllib.parse import unquote, urlsplit

_PASSED = re.compile(
    r"(?i)(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|UV_(DEFAULT_INDEX|INDEX(_\w+)?|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|OFFLINE|NATIVE_TLS|HTTP_\w+|INSECURE_HOST)"
    r"|npm_config_(registry|cafile|offline)|GOPROXY|CARGO_HTTP_\w+"
)
# uv installs Python packages, and reads none of pip's settings.
_FROM_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "no-index": "UV_NO_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}
_SOURCE = re.compile(
    r"(?i)UV_(DEFAULT_INDEX|(EXTRA_|NO_)?INDEX(_URL)?|FIND_LINKS)|npm_config_registry|GOPROXY"
)
_NPM_SETTING = re.compile(r"(@[\w.-]+:)?registry|cafile|strict-ssl|(https-|no)?proxy")
_CREDENTIAL = re.compile(r"(?<=://)[^/@\s]+@")
_PRIVATE = re.compile(r"(?i)^//|proxy$(?<!goproxy)|_(USERNAME|PASSWORD|TOKEN)$|^UV_CONFIG_FILE$")
_OUTAGE = re.compile(
    r"error sending request|dns error|Request failed after|HTTP status server error|Could not resolve host"
    r"|HTTP status client error \((401|407|429)|lack of valid authentication|invalid peer certificate"
    r"|npm (error|ERR!) (code|errno) "
    r"(E5\d\d|E401|E407|E429|ECONN\w+|ENOTFOUND|E\w*TIME\w*OUT|EAI_AGAIN|E\w+UNREACH|\w*CERT\w*)"
    r"|spurious network error|dial tcp"
)


@dataclass(frozen=True)
class Access:
    env: dict[str, str]
    readable: tuple[Path, ...]  # the certificates and wheel folders that the settings name
    npmrc: str
    sources: tuple[str, ...]  # where packages come from: another source is another environment


def registry_access(*, trusted: bool = True) -> Access:
    """Unless the command is `trusted`, without any credential, and without the files that may hold one."""
    pip = _pip_settings()
    env = {ours: pip[name] for name, ours in _FROM_PIP.items() if pip.get(name)}
    if "UV_EXTRA_INDEX_URL" in env:
        env["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # which is how pip reads an extra index
    env |= {name: value for name, value in os.environ.items() if value and _PASSED.fullmatch(name)}
    if env.get("UV_NO_INDEX", "").lower() in ("0", "false", "no", "off"):
        del env["UV_NO_INDEX"]
    if places := ",".join(_link_places(env.pop("UV_FIND_LINKS", ""))):
        env["UV_FIND_LINKS"] = places
    if (uv_file := _config_home() / "uv/uv.toml").is_file():
        env["UV_CONFIG_FILE"] = str(uv_file)
    # Poetry, Pipenv, tox and conda may call pip itself.
    env |= {
        f"PIP_{name.upper().replace('-', '_')}": env[ours] for name, ours in _FROM_PIP.items() if ours in env
    }
    env |= {"PIP_FIND_LINKS": places.replace(",", " ")} if places else {}
    npm = _npm_settings()
    if not trusted:
        env = {name: _CREDENTIAL.sub("", value) for name, value in env.items() if not _PRIVATE.search(name)}
        npm = {name: _CREDENTIAL.sub("", value) for name, value in npm.items() if not _PRIVATE.search(name)}
    named = [part for value in (*env.values(), npm.get("cafile", "")) for part in re.split(r"[,\s]+", value)]
    sources = [f"{name}={env[name]}" for name in sorted(env) if _SOURCE.fullmatch(name)]
    sources += [f"{name}={npm[name]}" for name in sorted(npm) if name.endswith("registry")]
    npmrc = "".join(f"{name}={value}\n" for name, value in npm.items())
    return Access(env, tuple(filter(None, map(_local, named))), npmrc, tuple(sources))


def is_outage(output: str) -> bool:
    """Whether the fault is the registry's or the network's, and so none that a model could mend."""
    return bool(_OUTAGE.search(output))


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    """In pip's order, the last one winning: the system's, the user's, PIP_CONFIG_FILE, variables."""
    home, named = Path.home(), os.environ.get("PIP_CONFIG_FILE", "")
    system = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf")]
    users = [home / ".pip/pip.conf", _config_home() / "pip/pip.conf"]
    users += [home / "Library/Application Support/pip/pip.conf"] if sys.platform == "darwin" else []
    parser = configparser.RawConfigParser(strict=False)
    for path in [] if named == os.devnull else [*system, *([Path(named)] if named else users)]:
        with suppress(configparser.Error, UnicodeDecodeError):
            parser.read(path, encoding="utf-8-sig")
    sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
    found = {name.replace("_", "-"): value for section in sections for name, value in section.items()}
    for name in _FROM_PIP:
        found[name] = os.environ.get(f"PIP_{name.upper().replace('-', '_')}") or found.get(name, "")
    return {name: " ".join(value.split()) for name, value in found.items()}


def _npm_settings() -> dict[str, str]:
    """The user's registries, with their credentials. A token for any other host is for publishing."""
    named = os.environ.get("npm_config_userconfig") or os.environ.get("NPM_CONFIG_USERCONFIG")  # noqa: SIM112
    try:
        text = Path(named or Path.home() / ".npmrc").read_text("utf-8-sig", "replace")
    except OSError:
        return {}
    pairs = re.findall(r"^[ \t]*([^\s=;#]+)[ \t]*=[ \t]*(.*?)\s*$", text, re.MULTILINE)
    found = {name: Template(value.strip("\"'")).safe_substitute(os.environ) for name, value in pairs}
    hosts = {
        value.partition("//")[2].partition("/")[0]
        for name, value in found.items()
        if name.endswith("registry")
    }
    return {
        name: value
        for name, value in found.items()
        if _NPM_SETTING.fullmatch(name) or (name.startswith("//") and name[2:].partition("/")[0] in hosts)
    }


def _link_places(value: str) -> Iterator[str]:
    """pip passes over a folder that is not there, where uv would fail."""
    for place in filter(None, re.split(r"[,\s]+", value)):
        if "://" in place:
            yield place
        elif (folder := Path(place).expanduser()).is_dir():
            yield str(folder.resolve())


def _local(place: str) -> Path | None:
    path = Path(unquote(urlsplit(place).path) if place.startswith("file:") else place)
    if not (path.is_absolute() and path.exists()):
        return None
    # An index on disk keeps its files beside its pages.
    is_index = (
        place.startswith("file:") and path.name == "simple" and not Path.home().is_relative_to(path.parent)
    )
    return path.parent if is_index else path
