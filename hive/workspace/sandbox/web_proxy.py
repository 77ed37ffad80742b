"""An HTTP proxy that reaches web servers, and no loopback, link-local or own address of this machine."""

import asyncio
import base64
import re
import socket
from collections.abc import Collection
from ipaddress import IPv6Address, ip_address
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import psutil

from hive.workspace.sandbox.streams import Stream, connect, copy, join

WEB_PORTS = (80, 443)
# The clouds' metadata services that are not link-local. They hand out the machine's credentials.
_METADATA = frozenset(map(ip_address, ["fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16"]))
_REQUEST = re.compile(r"(CONNECT|GET|HEAD|POST) ([!-~]+) HTTP/1\.[01]")
_HEADER = re.compile(r"([\w-]+):[ \t]*([^\r\n\0]*)", re.ASCII)
_NOT_PASSED_ON = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "expect")
_MAX_BODY = 8 << 20
_END = b"\r\n\r\n"


class Refused(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


def is_forbidden(address: str, own: Collection[str]) -> bool:
    """Private addresses are allowed, as a company's package mirror has one."""
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
        ip = ip.ipv4_mapped
    special = ip.is_loopback or ip.is_link_local or ip.is_multicast or ip.is_unspecified
    return special or ip in _METADATA or any(ip == ip_address(each.partition("%")[0]) for each in own)


def own_addresses() -> list[str]:
    found = (each for addresses in psutil.net_if_addrs().values() for each in addresses)
    return [each.address for each in found if each.family in (socket.AF_INET, socket.AF_INET6)]


async def answer(client: Stream) -> None:
    """Serve one request, or one tunnel."""
    try:
        await _serve(client)
    except Refused as refusal:
        # Most clients show only the status line of a refused tunnel.
        text = f"HIVE's sandbox: {refusal.reason}"
        head = f"HTTP/1.1 {refusal.status} {text}\r\nContent-Length: {len(text)}\r\nConnection: close"
        client.writer.write(head.encode() + _END + text.encode())


async def _serve(client: Stream) -> None:
    method, url, headers = _parse(await client.reader.readuntil(_END))
    tunnel = method == "CONNECT"
    host, port = url.hostname or "", url.port or 80
    if port not in WEB_PORTS:
        raise Refused(403, "only ports 80 and 443 are open")
    body = b"" if tunnel else await client.reader.readexactly(_body_size(headers))
    upstream = _users_proxy("https" if tunnel else "http", host)
    server = await _reach(host, port, upstream)
    authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if tunnel or port != 80 else "")
    lines = [f"Host: {authority}", *_credentials(upstream)]
    if tunnel:
        target = authority
    else:
        target = (f"http://{authority}" if upstream else "") + (url.path or "/")
        target += f"?{url.query}" if url.query else ""
        lines += [f"{name}: {value}" for name, value in headers.items() if name not in _NOT_PASSED_ON]
        lines.append("Connection: close")
    async with server:
        if upstream or not tunnel:
            head = "\r\n".join([f"{method} {target} HTTP/1.1", *lines])
            server.writer.write(head.encode("latin-1") + _END + body)
        reply = await _reply_of_proxy(server, tunnel) if upstream else b""
        if tunnel:
            client.writer.write(b"HTTP/1.1 200 OK" + _END)
            await join(client, server)
        else:
            # Nothing more is read from the client: a second request would go out unchecked.
            client.writer.write(reply)
            await copy(server, client)


def _parse(head: bytes) -> tuple[str, SplitResult, dict[str, str]]:
    first, *rest = head.removesuffix(_END).decode("latin-1").split("\r\n")
    request, headers = _REQUEST.fullmatch(first), [_HEADER.fullmatch(line) for line in rest]
    try:
        if request and all(headers):
            url = urlsplit(f"http://{request[2]}" if request[1] == "CONNECT" else request[2])
            if url.scheme == "http" and re.fullmatch(r"[\w.:-]+", url.hostname or "") and url.port != 0:
                return request[1], url, {each[1].lower(): each[2] for each in headers if each}
    except ValueError:
        pass
    raise Refused(400, "this proxy takes CONNECT, and GET, HEAD or POST with a whole http URL")


def _body_size(headers: dict[str, str]) -> int:
    size = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not re.fullmatch("[0-9]{1,9}", size) or int(size) > _MAX_BODY:
        raise Refused(411, "a body over plain HTTP must be small and state its length")
    return int(size)


def _users_proxy(scheme: str, host: str) -> SplitResult | None:
    proxies = getproxies()
    named = proxies.get(scheme) or proxies.get("all")
    if not named or proxy_bypass(host):
        return None
    url = urlsplit(named if "://" in named else f"http://{named}")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise Refused(502, "this machine's proxy is not an HTTP proxy")
    return url


def _credentials(proxy: SplitResult | None) -> list[str]:
    if not proxy or proxy.username is None:
        return []
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}"]


async def _reach(host: str, port: int, proxy: SplitResult | None) -> Stream:
    addresses, own = await resolve(host), own_addresses()
    local_name = f".{host.rstrip('.')}".endswith(".localhost")
    if local_name or any(is_forbidden(address, own) for address in addresses):
        raise Refused(403, "this machine and its link are closed")
    # Behind a proxy, it is often only the proxy that can look names up.
    if not addresses and not proxy:
        raise Refused(502, f"{host} has no address")
    try:
        if proxy:
            tls = proxy.scheme == "https"
            return await connect([proxy.hostname or ""], proxy.port or (443 if tls else 80), tls=tls)
        # By the addresses that were checked, as a second lookup could give others.
        return await connect(addresses, port)
    except OSError:
        silent = "this machine's proxy" if proxy else host
        raise Refused(502, f"{silent} does not answer") from None


async def resolve(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def _reply_of_proxy(server: Stream, tunnel: bool) -> bytes:
    """An error page is held back, as it may quote the request with its credentials."""
    head = await server.reader.readuntil(_END)
    status = re.match(rb"HTTP/1\.[01] ([0-9]{3})", head)
    code = int(status[1]) if status else 502
    if code >= (300 if tunnel else 400):
        raise Refused(code, f"this machine's proxy answered {code}")
    return head
