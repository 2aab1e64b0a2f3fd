"""Time-outs for an emulated guest.

Its clock counts instructions, so its own limits hold however crowded the host is. While it works,
one of its seconds takes many of ours.
"""

import socket

SLOWNESS = 30
"""An emulated second takes about 7 s of a core, and a core may be shared four ways."""


class _Stretched(socket.socket):
    def settimeout(self, value: float | None) -> None:
        super().settimeout(value and value * SLOWNESS)


def stretched(stream: socket.socket) -> socket.socket:
    """The same connection, on which each time-out is `SLOWNESS` times as long as it says."""
    timeout, patient = stream.gettimeout(), _Stretched(fileno=stream.detach())
    patient.settimeout(timeout)
    return patient
