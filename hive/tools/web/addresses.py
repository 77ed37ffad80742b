"""Which addresses a model's URL may reach."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from hive.runtime.errors import ToolError

_UNICAST_V6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Cloud hosts serve metadata at these, and `is_global` passes them in some versions of Python or in all.
_METADATA = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if carried := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(carried))
        return address in _UNICAST_V6 and address.is_global
    return address.is_global and not address.is_multicast and not any(address in net for net in _METADATA)


async def resolve(host: str, *, allow_private: bool) -> list[str]:
    """The addresses to connect to. Use these and not the name, whose next answer may differ."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError(f"The host {host} was not found.") from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not allow_private and not all(map(is_public, addresses)):
        raise ToolError(
            f"{host} is a private or local address. The user can allow those with tools.web_allow_private."
        )
    return addresses
