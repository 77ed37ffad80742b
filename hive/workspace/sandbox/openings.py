"""The places on a command's own network from which the relay carries connections out."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address

PROXY_PORT = 31280
_LOCALHOST = ("127.0.0.1", "::1")
# Each other name gets a loopback address of its own, so that two hosts can share a port.
_FIRST_FOR_NAMES = ip_address("127.77.0.1")


@dataclass(frozen=True)
class Opening:
    address: str  # inside the sandbox
    port: int
    host: str  # outside; empty for the web proxy


def openings_for(hosts: Sequence[str], proxied: bool) -> list[Opening]:
    found = {(_LOCALHOST[0], PROXY_PORT): ""} if proxied else {}
    names: dict[str, str] = {}
    for entry in hosts:
        host, _, port = entry.lower().rpartition(":")
        host = host.strip("[]")
        try:
            addresses: tuple[str, ...] = _LOCALHOST if host == "localhost" else (str(ip_address(host)),)
        except ValueError:
            addresses = (names.setdefault(host, str(_FIRST_FOR_NAMES + len(names))),)
        for address in addresses:
            found.setdefault((address, int(port)), host)
    return [Opening(address, port, host) for (address, port), host in found.items()]


def hosts_file(openings: Sequence[Opening]) -> bytes:
    names = dict.fromkeys(_LOCALHOST, "localhost")
    names |= {each.address: each.host for each in openings if each.host not in ("", each.address)}
    if (machine := os.uname().nodename).lower() not in names.values():
        names["127.0.1.1"] = machine  # the JVM looks it up
    return os.fsencode("".join(f"{address} {name}\n" for address, name in names.items()))


def without_proxies(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}


def with_proxy(env: Mapping[str, str], openings: Sequence[Opening]) -> dict[str, str]:
    """The environment in which installers use the web proxy, for all but the command's own network."""
    url = f"http://{_LOCALHOST[0]}:{PROXY_PORT}"
    direct = dict.fromkeys(["localhost", *_LOCALHOST, *(each.host for each in openings if each.host)])
    usual = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(direct)}
    # The JVM reads no variable, and Maven from 3.9 has to be told to read the JVM's properties.
    java = [
        f"-D{each}.proxyHost={_LOCALHOST[0]} -D{each}.proxyPort={PROXY_PORT}" for each in ("http", "https")
    ]
    java.append("-Daether.connector.http.useSystemProperties=true")
    return {
        **env,
        **usual,
        **{name.upper(): value for name, value in usual.items()},
        **{name: " ".join([env.get(name, ""), *java]).strip() for name in ("MAVEN_OPTS", "GRADLE_OPTS")},
        **dict.fromkeys(["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"], url),
        "NODE_USE_ENV_PROXY": "1",
    }
