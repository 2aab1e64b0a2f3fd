"""What a sandbox or a VM with a network may reach: public addresses, as a pod may.

The rules are IPsec policies, which `ip` can set without root and without another package. Routes
would not do: a socket that is bound to the card, or that sends to a multicast group, needs none.
They belong to a user namespace above that of the desktop, or of QEMU, so neither can change them.
"""

import functools
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from ipaddress import IPv4Network, ip_network

from deskfarm.core.addresses import ANY, METADATA, PRIVATE_IPV4, Address, Host, Network
from deskfarm.images import userns
from deskfarm.runtime.egress import PUBLIC, Egress, own_addresses, resolve

_EVERYWHERE = IPv4Network("0.0.0.0/0")
_ALWAYS = (
    Host(IPv4Network("127.0.0.0/8")),  # The desktop's own.
    Host(IPv4Network("10.0.2.100")),  # Its card's.
    Host(IPv4Network("10.0.2.3"), 53),  # slirp4netns passes these to the host's resolver.
)


def for_host(egress: Egress) -> str:
    """The rules here and now: names and the host's addresses are looked up at each start."""
    names = {host.place for host in egress.allowed if isinstance(host.place, str)} - {ANY}
    # A wildcard in DNS answers for any label.
    found = {name: resolve(name.replace("*", "deskfarm")) for name in names}
    return rules(egress, own_addresses(), found)


def rules(egress: Egress, own: Sequence[Network], found: Mapping[str, Sequence[Address]]) -> str:
    """Input for `ip -batch`. A desktop has no IPv6, so only IPv4 needs rules."""
    listed = [host for host in egress.allowed if not isinstance(host.place, str)]
    for host in egress.allowed:
        listed += [Host(ip_network(each), host.port) for each in found.get(str(host.place), ())]
    is_open = Host(ANY) in egress.allowed
    closed = METADATA if is_open else (*PRIVATE_IPV4, *egress.closed, *own)
    actions = dict.fromkeys(_selectors(map(Host, closed)), "priority 2 action block")
    actions |= dict.fromkeys(_selectors([*_ALWAYS, *listed]), "priority 1 action allow")
    return "".join(f"xfrm policy add {to} dir out {action}\n" for to, action in actions.items())


@functools.cache
def obstacle() -> str | None:
    command = [*userns.unprivileged(), "unshare", "--map-root-user", "--net", "ip", "-batch", "-"]
    done = subprocess.run(
        command,
        input=rules(PUBLIC, (), {}),
        capture_output=True,
        text=True,
        cwd="/",
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        timeout=60,
    )
    if done.returncode == 0:
        return None
    said = " ".join(done.stderr.split())
    return f"private networks cannot be closed to a desktop ({said}): `sudo modprobe xfrm_user`"


def _selectors(hosts: Iterable[Host]) -> Iterable[str]:
    for host in hosts:
        if not isinstance(host.place, IPv4Network):
            continue
        between = f"src {_EVERYWHERE} dst {host.place}"
        if host.port is None:
            yield between
        else:
            yield from (f"{between} proto {proto} dport {host.port}" for proto in ("tcp", "udp"))
