"""What an installer needs from the user's settings to reach their package registries."""

import configparser
import json
import netrc
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

from hive.recipes.folders import table

_PASSED = re.compile(
    r"(?i)(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|UV_(DEFAULT_INDEX|INDEX(_\w+)?|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|OFFLINE|NATIVE_TLS|HTTP_\w+|INSECURE_HOST)"
    r"|npm_config_(registry|cafile|offline)|CARGO_(HTTP|REGISTRIES)_\w+"
    r"|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE)"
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
    # pnpm, the two Yarns and Bun
    r"|ERR_PNPM_(META_FETCH_FAIL|FETCH_(5\d\d|401|407|429))|\berror Error: (connect E|getaddrinfo )"
    r"|YN0001: .*RequestError|error: (ConnectionRefused|FailedToOpenSocket) downloading"
    r"|spurious network error|failed to get successful HTTP response from .*, got (5\d\d|401|407|429)"
    r"|dial tcp|reading https?://\S+: (5\d\d|401|407|429) |tls: failed to verify|TLS handshake timeout"
    r'|Get "https?://\S+": (unexpected EOF|EOF|read tcp|proxyconnect)'
    # Maven says "Could not find" of what does not exist. It refuses a blocked or forbidden address likewise.
    r"|Could not transfer (artifact|metadata) (?!.*(Blocked mirror|status( code)?: 403|403 Forbidden))"
)
# For a module that its proxy does not have, Go asks the host in the module's name, which may not exist either.
_PAST_THE_PROXY = re.compile(r"unrecognized import path .*|git ls-remote .*\n\t.*Could not resolve host")


@dataclass(frozen=True)
class RegistryAccess:
    env: dict[str, str]
    readable: tuple[Path, ...]  # the certificates and wheel folders that the settings name
    npmrc: str
    sources: tuple[str, ...]  # where packages come from: another source is another environment


def registry_access(*, trusted: bool = True) -> RegistryAccess:
    """Unless the command is `trusted`, without any credential, and without the files that may hold one."""
    pip = _pip_settings()
    env = {ours: pip[name] for name, ours in _FROM_PIP.items() if pip.get(name)}
    if "UV_EXTRA_INDEX_URL" in env:
        env["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # which is how pip reads an extra index
    given = _go_settings() | _cargo_variables() | dict(os.environ)
    env |= {name: value for name, value in given.items() if value and _PASSED.fullmatch(name)}
    if env.get("UV_NO_INDEX", "").lower() in ("0", "false", "no", "off"):
        del env["UV_NO_INDEX"]
    if places := ",".join(_link_places(env.pop("UV_FIND_LINKS", ""))):
        env["UV_FIND_LINKS"] = places
    if (uv_file := _config_home() / "uv/uv.toml").is_file():
        env["UV_CONFIG_FILE"] = str(uv_file)
    # Poetry, Pipenv, tox and conda may call pip itself.
    env |= {_pip_variable(name): env[ours] for name, ours in _FROM_PIP.items() if ours in env}
    env |= {"PIP_FIND_LINKS": places.replace(",", " ")} if places else {}
    npm = _npm_settings()
    if not trusted:
        env = {name: _CREDENTIAL.sub("", value) for name, value in env.items() if not _PRIVATE.search(name)}
        npm = {name: _CREDENTIAL.sub("", value) for name, value in npm.items() if not _PRIVATE.search(name)}
    named = [part for value in (*env.values(), npm.get("cafile", "")) for part in re.split(r"[,\s]+", value)]
    sources = [f"{name}={env[name]}" for name in sorted(env) if _SOURCE.fullmatch(name)]
    sources += [f"{name}={npm[name]}" for name in sorted(npm) if name.endswith("registry")]
    npmrc = "".join(f"{name}={value}\n" for name, value in npm.items())
    return RegistryAccess(env, tuple(filter(None, map(_local, named))), npmrc, tuple(sources))


def is_outage(output: str) -> bool:
    """Whether the fault is the registry's or the network's, and so none that a model could mend."""
    return bool(_OUTAGE.search(_PAST_THE_PROXY.sub("", output)))


def go_files() -> dict[str, str]:
    """Whether the user lets Go fetch toolchains, and their logins for their own proxies and private modules."""
    given = _go_settings() | {name: value for name, value in os.environ.items() if value}
    files = {"go.env": f"GOTOOLCHAIN={given['GOTOOLCHAIN']}\n"} if "GOTOOLCHAIN" in given else {}
    places = re.split(r"[,|]", f"{given.get('GOPROXY', '')},{given.get('GOPRIVATE', '')}")
    hosts = [re.sub(r"^\w+://([^/]*@)?|[:/].*", "", place) for place in places]
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        logins = netrc.netrc(given.get("NETRC") or str(Path.home() / ".netrc")).hosts
        files[".netrc"] = "".join(
            f"machine {host} login {login} password {password}\n"
            for host, (login, _, password) in logins.items()
            if any(fnmatchcase(host, pattern) for pattern in hosts)
        )
    return files


def cargo_files() -> dict[str, str]:
    """The user's sources and registries. Offline commands read this file too, so it holds no token."""
    settings = _cargo_settings("config")
    lines = [
        f"{kind}.{json.dumps(name)}.{key} = {json.dumps(value)}\n"
        for kind in ("source", "registries")
        for name, entry in _tables(settings.get(kind)).items()
        for key, value in entry.items()
        if key in ("registry", "replace-with", "index", "protocol") and isinstance(value, str)
    ]
    return {"cargo.toml": "".join(lines)}


def maven_files() -> dict[str, str]:
    """The user's mirrors and repositories: with their logins for fetching, and without for offline commands."""
    try:
        text = (Path.home() / ".m2/settings.xml").read_bytes()
        root = ElementTree.fromstring(text)
    except (OSError, ElementTree.ParseError):
        return {}
    for element in root.iter():
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
        element.text = re.sub(r"\$\{env\.(\w+)\}", lambda m: os.environ.get(m[1], m[0]), element.text or "")
    used = {
        each.text
        for kind in ("mirror", "repository", "pluginRepository")
        for each in root.iterfind(f".//{kind}/id")
    }
    # A profile's properties often hold a signing passphrase, and any other server is for publishing.
    for profile in root.iterfind("profiles/profile"):
        profile[:] = [each for each in profile if each.tag != "properties"]
    for servers in root.iterfind("servers"):
        servers[:] = [each for each in servers if each.findtext("id") in used]

    def only(*tags: str) -> str:
        kept = (ElementTree.tostring(each, encoding="unicode") for each in root if each.tag in tags)
        return f"<settings>{''.join(kept)}</settings>\n"

    public = ("mirrors", "profiles", "activeProfiles")
    return {
        ".m2/settings.xml": only(*public, "servers", "proxies"),
        "mirrors.xml": _CREDENTIAL.sub("", only(*public)),
    }


def _go_settings() -> dict[str, str]:
    """What `go env -w` wrote."""
    home = Path.home() / "Library/Application Support" if sys.platform == "darwin" else _config_home()
    try:
        text = Path(os.environ.get("GOENV") or home / "go/env").read_text("utf-8", "replace")
    except OSError:
        return {}
    return dict(re.findall(r"^(GO\w+)=(.+)$", text, re.MULTILINE))


def _cargo_settings(name: str) -> dict[str, Any]:
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for file in (home / name, home / f"{name}.toml"):
        with suppress(OSError, ValueError):
            return tomllib.loads(file.read_text("utf-8"))
    return {}


def _cargo_variables() -> dict[str, str]:
    """The settings that may be secret. The token for crates.io, which is for publishing, is not among them."""
    settings = _cargo_settings("config")
    http = table(settings, "http")
    found = {f"CARGO_HTTP_{key}": http[key] for key in ("proxy", "cainfo") if key in http}
    for file in (settings, _cargo_settings("credentials")):
        for name, registry in _tables(file.get("registries")).items():
            if "token" in registry:
                found[f"CARGO_REGISTRIES_{name}_TOKEN"] = registry["token"]
    return {name.upper().replace("-", "_"): str(value) for name, value in found.items()}


def _tables(value: object) -> dict[str, dict[str, Any]]:
    return {key: each for key, each in table(value).items() if isinstance(each, dict)}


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
        found[name] = os.environ.get(_pip_variable(name)) or found.get(name, "")
    return {name: " ".join(value.split()) for name, value in found.items()}


def _pip_variable(setting: str) -> str:
    return f"PIP_{setting.upper().replace('-', '_')}"


def _npm_settings() -> dict[str, str]:
    """The user's registries, with their credentials. A token for any other host is for publishing."""
    named = os.environ.get("npm_config_userconfig") or os.environ.get("NPM_CONFIG_USERCONFIG")  # noqa: SIM112
    try:
        text = Path(named or Path.home() / ".npmrc").read_text("utf-8-sig", "replace")
    except OSError:
        return {}
    pairs = re.findall(r"^[ \t]*([^\s=;#]+)[ \t]*=[ \t]*(.*?)\s*$", text, re.MULTILINE)
    found = {name: Template(value.strip("\"'")).safe_substitute(os.environ) for name, value in pairs}
    urls = (value for name, value in found.items() if name.endswith("registry"))
    hosts = {url.partition("//")[2].partition("/")[0] for url in urls}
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
