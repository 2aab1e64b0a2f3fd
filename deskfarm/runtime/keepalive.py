"""Noticing that the other end of a TCP connection has vanished. A lost node closes nothing."""

import socket

SILENT_SECONDS = 35
_PROBES = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4}


def keep_alive(stream: socket.socket, *, while_sending: bool = False) -> None:
    """A read then fails after `SILENT_SECONDS` without a sign of the peer's kernel.

    No probe goes out while data is unacknowledged. `while_sending` covers that too, and so also
    gives up on a peer that takes no data for as long.
    """
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = _PROBES | ({"TCP_USER_TIMEOUT": 1000 * SILENT_SECONDS} if while_sending else {})
    for name, value in options.items():
        if option := getattr(socket, name, None):  # A client may run on macOS, which lacks some.
            stream.setsockopt(socket.IPPROTO_TCP, option, value)
