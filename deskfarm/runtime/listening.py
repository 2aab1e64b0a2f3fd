"""The TCP sockets on which the farm's servers listen."""

import socket

from deskfarm.core.errors import BadInput

EVERYWHERE = "::"
"""As a host, every address that this machine has, in IPv4 and IPv6 alike."""


def bindable(host: str) -> str:
    """A kernel that was booted without IPv6 has only IPv4's name for every address."""
    return "0.0.0.0" if host == EVERYWHERE and not socket.has_dualstack_ipv6() else host


def listen(host: str, port: int) -> socket.socket:
    host = bindable(host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, port), family=family, backlog=1024, dualstack_ipv6=host == EVERYWHERE
        )
    except (OSError, OverflowError) as error:
        raise BadInput(f"port {port} of {host} cannot be used: {error}") from error
    # asyncio leaves Nagle's algorithm on for such a socket, and a small reply's body then waits
    # 40 ms for the ACK of its headers. Accepted sockets inherit this option.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
