"""Keeps connections to an address that a user or a task chose off the farm's own networks."""

import asyncio
import socket
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any

import httpx
import psutil

from deskfarm.core.addresses import ANY, Address, Host, Network, destination, is_public
from deskfarm.core.settings import Settings

Hooks = dict[str, list[Callable[..., Any]]]

_PORTS = {"http": 80, "https": 443}


class AddressRefused(Exception):
    """The message names the host and the setting."""


def port_of(url: httpx.URL) -> int:
    return url.port or _PORTS.get(url.scheme, 0)


def resolve(name: str) -> list[Address]:
    """Empty if this machine does not know the name."""
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        return []
    return [destination(str(entry[4][0])) for entry in found]


def own_addresses() -> list[Network]:
    """Even a public one leads to this machine's servers from behind its firewall."""
    entries = [entry for interface in psutil.net_if_addrs().values() for entry in interface]
    families = (socket.AF_INET, socket.AF_INET6)
    return [ip_network(destination(entry.address)) for entry in entries if entry.family in families]


@dataclass(frozen=True)
class Egress:
    """Public addresses, and the hosts that the operator has listed."""

    allowed: tuple[Host, ...] = ()
    closed: tuple[Network, ...] = ()
    """Public ranges that are the operator's own."""
    setting: str = "DESKFARM_ALLOWED_HOSTS"

    @classmethod
    def for_farm(cls, settings: Settings) -> "Egress":
        """What the scheduler and the workers may reach on a user's behalf."""
        pools = [url for pool in settings.pools.values() for url in pool.urls]
        own = _hosts_of([*pools, *settings.sites.values()])
        return cls(
            (*map(Host.parse, settings.allowed_hosts), *own),
            tuple(map(ip_network, settings.closed_ranges)),
        )

    @classmethod
    def for_desktops(cls, settings: Settings) -> "Egress":
        """What a desktop with a network may reach. Its browser opens OSWorld V2's sites itself."""
        sites = _hosts_of(filter(None, [settings.osworld_v2_sites]))
        subdomains = [Host(f"*.{h.place}", h.port) for h in sites if isinstance(h.place, str)]
        return cls(
            (*map(Host.parse, settings.desktop_allowed_hosts), *sites, *subdomains),
            tuple(map(ip_network, settings.closed_ranges)),
            "DESKFARM_DESKTOP_ALLOWED_HOSTS",
        )

    def lists(self, name: str, port: int) -> bool:
        return any(host.has_name(name, port) for host in self.allowed)

    def check(self, name: str, port: int, addresses: Iterable[Address]) -> None:
        """Raises `AddressRefused` unless the name, or each of its addresses, may be reached."""
        if self.lists(name, port):
            return
        closed = (*self.closed, *own_addresses())
        for address in addresses:
            is_listed = any(host.has_address(address, port) for host in self.allowed)
            if not is_listed and not is_public(address, closed):
                # Which address it is would tell a user about the farm's network.
                raise self._refusal(name, port, "is not at a public address")

    def check_proxied(self, name: str, port: int, *, is_tls: bool) -> None:
        """A proxy looks a name up by itself, so only a certificate shows whom it reached."""
        if self.lists(name, port):
            return
        self.check(name, port, addresses := resolve(name))
        if Host(ANY) in self.allowed or _is_address(name):
            return
        if not addresses:
            raise self._refusal(name, port, "is a name that only the farm's proxy could look up")
        if not is_tls:
            raise self._refusal(
                name, port, "would be looked up again by the farm's proxy, which only https allows"
            )

    def hooks(self) -> Hooks:
        """An `httpx.Client`'s `event_hooks`. Its requests may then raise `AddressRefused`."""

        def watch(request: httpx.Request) -> None:
            guard = _Guard(self, request.url)

            def trace(event: str, info: Mapping[str, Any]) -> None:
                try:
                    guard.see(event, info)
                except AddressRefused:
                    if stream := info.get("return_value"):
                        stream.close()
                    raise

            request.extensions["trace"] = trace

        return {"request": [watch]}

    def async_hooks(self) -> Hooks:
        """The same, for an `httpx.AsyncClient`."""

        async def watch(request: httpx.Request) -> None:
            guard = _Guard(self, request.url)

            async def trace(event: str, info: Mapping[str, Any]) -> None:
                try:
                    if guard.may_block(event, info):
                        await asyncio.to_thread(guard.see, event, info)
                    else:
                        guard.see(event, info)
                except AddressRefused:
                    if stream := info.get("return_value"):
                        await stream.aclose()
                    raise

            request.extensions["trace"] = trace

        return {"request": [watch]}

    def _refusal(self, name: str, port: int, why: str) -> AddressRefused:
        entry = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
        return AddressRefused(
            f'{name} {why}: to allow it, the operator adds "{entry}" to {self.setting}'
        )


PUBLIC = Egress()


class _Guard:
    """Follows one request through httpcore's trace events. A redirect is a request of its own."""

    def __init__(self, egress: Egress, url: httpx.URL) -> None:
        self._egress = egress
        self._name, self._port = url.raw_host.decode(), port_of(url)
        self._is_tls = url.scheme == "https"
        self._is_proxied = False

    def may_block(self, event: str, info: Mapping[str, Any]) -> bool:
        return self._next_hop(event, info) is not None and not self._is_proxied

    def see(self, event: str, info: Mapping[str, Any]) -> None:
        if self._is_proxied:
            return
        name, port = self._name, self._port
        if (hop := self._next_hop(event, info)) == (name, port):
            self._egress.check(name, port, resolve(name))
        elif hop:
            self._egress.check_proxied(name, port, is_tls=self._is_tls)
            self._is_proxied = True
        elif event.endswith(".connect_tcp.complete"):
            # The name may have changed its address since. Nothing has been sent yet.
            peer = info["return_value"].get_extra_info("server_addr")
            self._egress.check(name, port, [destination(peer[0])])

    def _next_hop(self, event: str, info: Mapping[str, Any]) -> tuple[str, int] | None:
        """Where a new connection goes, or the proxy whose open connection is used again."""
        if event.endswith(".connect_tcp.started"):
            return info["host"], info["port"]
        if event.endswith(".send_request_headers.started"):
            origin = info["request"].url.origin
            if (hop := (origin.host.decode(), origin.port)) != (self._name, self._port):
                return hop
        return None


def _is_address(name: str) -> bool:
    try:
        destination(name)
    except ValueError:
        return False
    return True


def _hosts_of(urls: Iterable[str]) -> list[Host]:
    return [
        Host(ip_network(destination(name)) if _is_address(name) else name, port_of(url))
        for url in map(httpx.URL, urls)
        for name in [url.raw_host.decode().removesuffix(".")]
    ]
