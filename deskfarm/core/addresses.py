"""Which addresses are public, and the operator's list of those that may be used all the same.

No I/O.
"""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from typing import Annotated

from pydantic import AfterValidator

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

ANY = "*"
"""As a listed host: every address but those in `METADATA`."""

METADATA: tuple[Network, ...] = tuple(
    map(
        ip_network,
        ("169.254.0.0/16", "168.63.129.16/32", "100.100.100.200/32", "fe80::/10", "fd00:ec2::/32"),
    )
)
"""Where clouds hand a machine its credentials."""

PRIVATE_IPV4 = tuple(
    map(
        IPv4Network,
        (
            *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
            *("172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3"),
            "168.63.129.16/32",  # Azure's own address for its hosts.
            "34.118.224.0/20",  # GKE's Services.
        ),
    )
)
"""The chart closes the same ranges to desktop pods."""

_GLOBAL_IPV6 = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_HOST = re.compile(r"(?:\[(?P<v6>[^]]+)\]|(?P<host>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"(\*\.)?([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*")


@dataclass(frozen=True)
class Host:
    """An entry of the operator's list. With no port, it covers every port."""

    place: str | Network
    """A name, which may start with `*.`, or a range."""
    port: int | None = None

    @classmethod
    @cache  # Every attempt parses the operator's list.
    def parse(cls, text: str) -> "Host":
        if text == ANY:
            return cls(ANY)
        with suppress(ValueError):
            return cls(ip_network(text, strict=False))
        found = _HOST.fullmatch(text)
        if found and 0 < int(found["port"] or 1) < 65_536:
            place = (found["v6"] or found["host"]).lower().removesuffix(".")
            port = int(found["port"]) if found["port"] else None
            with suppress(ValueError):
                return cls(ip_network(place, strict=False), port)
            if _NAME.fullmatch(place):
                return cls(place, port)
        raise ValueError(
            f"{text!r:.100} is no host: give a name, an address or a range, with a port if you "
            'like, as in ["models.internal:8000", "*.example.org", "10.2.0.0/16"]'
        )

    def has_name(self, name: str, port: int) -> bool:
        if not isinstance(self.place, str) or self.place == ANY or self.port not in (None, port):
            return False
        name = name.lower().removesuffix(".")
        return name.endswith(self.place[1:]) if self.place[0] == "*" else name == self.place

    def has_address(self, address: Address, port: int) -> bool:
        if self.place == ANY:
            return not any(address in network for network in METADATA)
        is_inside = not isinstance(self.place, str) and address in self.place
        return is_inside and self.port in (None, port)


def _host_text(text: str) -> str:
    Host.parse(text)
    return text


HostText = Annotated[str, AfterValidator(_host_text)]
RangeText = Annotated[str, AfterValidator(lambda text: str(ip_network(text, strict=False)))]


def destination(text: str) -> Address:
    """Where a packet to this address ends up: some IPv6 addresses only wrap an IPv4 one."""
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_public(address: Address, closed: Sequence[Network] = ()) -> bool:
    if any(address in network for network in (*PRIVATE_IPV4, *closed)):
        return False
    return address.is_global and (address.version == 4 or address in _GLOBAL_IPV6)
