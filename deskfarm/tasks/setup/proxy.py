"""The operator's proxy, at the address in the desktop where OSWorld's own code expects one.

The worker adds the password to each connection, so that the desktop never holds it.
"""

import base64
import re
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from random import choice

from deskfarm.core.errors import GraderUnavailable, Outage
from deskfarm.guest.init.gateway import read_head
from deskfarm.runtime.egress import AddressRefused, Egress, resolve
from deskfarm.tasks.base import Bench
from deskfarm.tasks.setup.accounts import Proxy
from deskfarm.tasks.setup.reverse_tunnel import ReverseTunnel
from deskfarm.tasks.setup.reverse_tunnel.inside import copy

PORT = 18888
CHROME_OPTION = f"--proxy-server=http://127.0.0.1:{PORT}"

_POOL_SIZE = 4
"""How many connections can be opening at once. An open one does not use the pool."""
_CONNECTIONS = 64
_SECONDS = 120
_HEAD_BYTES = 64 * 1024
_END = b"\r\n\r\n"
_DROPPED = (b"proxy-authorization:", b"proxy-connection:", b"connection:", b"max-forwards:")
_METHODS = (b"CONNECT", b"GET", b"HEAD", b"POST", b"PUT", b"PATCH", b"DELETE", b"OPTIONS")
"""TRACE is left out, because a proxy echoes the request, password included."""
_NOT_ALLOWED = b"HTTP/1.1 405 Method Not Allowed\r\nContent-Length: 0\r\nConnection: close" + _END
_FORBIDDEN = b"HTTP/1.1 403 Forbidden\r\nConnection: close" + _END
_TARGET = re.compile(
    rb"[A-Z]+ (?P<scheme>https?://)?(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))"
    rb"(?::(?P<port>\d{1,5}))?(?(scheme)(?:[/?]\S*)?) HTTP/1\.[01]\r\n"
)
"""The request line. It is strict, so that no proxy can read another host in it than we do."""


class AuthProxy:
    """Forwards a desktop's connections to one of `proxies`, for one attempt."""

    def __init__(self, bench: Bench, proxies: Sequence[Proxy]) -> None:
        self._proxy = choice(proxies)
        self._egress = Egress.for_desktops(bench.settings)
        self._free_slots = threading.Semaphore(_CONNECTIONS)
        self._was_refused = False
        self._outage: str | None = None
        """Why a connection failed, even if the proxy has since come back."""
        self._tunnel = ReverseTunnel(bench, PORT - 1, [self._accept])

    def open(self) -> None:
        self.check()
        self._tunnel.open(_POOL_SIZE)

    def check(self) -> None:
        """Raise if the proxy has failed, since what the agent then did deserves no score."""
        name = f"the proxy {self._proxy.host}:{self._proxy.port}"
        if self._was_refused:
            raise GraderUnavailable(f"{name} refused the password in DESKFARM_ACCOUNTS")
        if not self._outage:
            with suppress(OSError):
                self._connect().close()
        if self._outage:
            raise Outage(f"{name} is away: {self._outage}")

    def _connect(self) -> socket.socket:
        try:
            return socket.create_connection((self._proxy.host, self._proxy.port), _SECONDS)
        except OSError as error:
            self._outage = str(error) or type(error).__name__
            raise

    def _accept(self, stream: socket.socket) -> None:
        if self._free_slots.acquire(timeout=_SECONDS):
            threading.Thread(target=self._forward, args=(stream.dup(),), daemon=True).start()

    def _forward(self, caller: socket.socket) -> None:
        with caller, suppress(OSError):
            try:
                caller.settimeout(_SECONDS)
                start = read_head(caller, at_once=_HEAD_BYTES, limit=_HEAD_BYTES)
                if start.partition(b" ")[0] not in _METHODS:
                    caller.sendall(_NOT_ALLOWED)
                    return
                if why := why_forbidden(start, self._egress):
                    caller.sendall(_FORBIDDEN + why.encode())
                    return
                with self._connect() as proxy:
                    proxy.sendall(with_credentials(start, self._proxy))
                    threading.Thread(target=copy, args=(caller, proxy), daemon=True).start()
                    reply = read_head(proxy, at_once=_HEAD_BYTES, limit=_HEAD_BYTES)
                    self._was_refused |= reply.split(maxsplit=2)[1:2] == [b"407"]
                    caller.sendall(reply)
                    copy(proxy, caller)
            finally:
                self._free_slots.release()
                caller.shutdown(socket.SHUT_RDWR)  # Closing does not end a read in another thread.


def why_forbidden(start: bytes, egress: Egress) -> str | None:
    """Why the request is forbidden, if it is: a proxy must not lead into the farm's network."""
    if not (target := _TARGET.match(start)):
        return "the request names no host"
    name = (target["v6"] or target["name"]).decode()
    port = int(target["port"] or (80 if target["scheme"] == b"http://" else 443))
    try:
        egress.check(name, port, resolve(name))
    except AddressRefused as error:
        return str(error)
    return None


def with_credentials(start: bytes, proxy: Proxy) -> bytes:
    """The first request, with the password. Later ones would lack it, so keep-alive is off."""
    head, _, rest = start.partition(_END)
    # A proxy may take a bare line feed for a line's end, and two for the end of the head.
    request, *headers = filter(None, head.splitlines())
    lines = [request, *(line for line in headers if not line.lower().startswith(_DROPPED))]
    if proxy.username:
        pair = f"{proxy.username}:{proxy.password.get_secret_value()}".encode()
        lines.append(b"Proxy-Authorization: Basic " + base64.b64encode(pair))
    if not request.startswith(b"CONNECT "):
        lines.append(b"Connection: close")
    return b"\r\n".join(lines) + _END + rest
