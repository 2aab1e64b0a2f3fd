"""The pod gateway: the one port of a desktop pod, which admits only the worker that made the pod.

A connection opens with a `POST` to an endpoint, such as `/guest`, with the desktop's token. After
the reply it is a plain stream to that endpoint. The pod knows only the token's digest. The reply
carries a second secret, the countersign, so that nothing which takes over the pod's address can
impersonate the pod and invent a grade.
"""

import hashlib
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NoReturn

PORT = 15900
DIGEST_VARIABLE = "DESKFARM_GATEWAY_DIGEST"
COUNTERSIGN_VARIABLE = "DESKFARM_GATEWAY_COUNTERSIGN"

Endpoints = Mapping[str, Callable[[socket.socket], None]]
"""The handler of each endpoint. It runs on its own thread, and must close the connection."""

_HEAD_BYTES = 4096
_SECONDS = 30
_MAX_CONNECTIONS = 4096
_BEARER = re.compile(rb"^authorization: *bearer +(\S+)\r$", re.IGNORECASE | re.MULTILINE)


class Gateway:
    def __init__(self, variables: Mapping[str, str], *, outsiders_only: bool = False) -> None:
        """`outsiders_only` turns away the pod's own processes before they can tie up a thread."""
        self._digest = variables[DIGEST_VARIABLE]
        self._countersign = variables[COUNTERSIGN_VARIABLE]
        self._outsiders_only = outsiders_only

    def serve(self, listener: socket.socket, endpoints: Endpoints) -> None:
        """Answer until the listener is shut down."""
        # A new thread per connection would use up the ids that `ProcessStubs` needs.
        threads = ThreadPoolExecutor(_MAX_CONNECTIONS)
        while True:
            try:
                connection, (peer, *_) = listener.accept()
            except ConnectionError:
                continue
            except OSError:
                return
            try:
                if self._outsiders_only and _is_own(peer, connection.getsockname()[0]):
                    raise PermissionError
                threads.submit(self._authenticate, connection, endpoints)
            except (OSError, RuntimeError):  # The latter: no thread to spare.
                connection.close()

    def _authenticate(self, connection: socket.socket, endpoints: Endpoints) -> None:
        with suppress(OSError):
            connection.settimeout(_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Reading ahead is safe, since a worker sends nothing more until it is admitted.
            head = read_head(connection, at_once=_HEAD_BYTES)
            bearer = _BEARER.search(head)
            if not bearer or not hmac.compare_digest(digest(bearer[1]), self._digest):
                connection.sendall(_reply("401 Unauthorized", "WWW-Authenticate: Bearer"))
            elif endpoint := endpoints.get(head.split()[1].decode("latin-1")):
                connection.sendall(welcome(self._countersign))
                connection.settimeout(None)
                return endpoint(connection)
            else:
                connection.sendall(_reply("404 Not Found", "Connection: close"))
        return connection.close()


def serve(endpoints: Endpoints, port: int = PORT) -> NoReturn:
    """Run the gateway in this process, with the keys in its environment."""
    Gateway(os.environ).serve(listen(port), endpoints)
    raise SystemExit("the pod's port was closed")


def listen(port: int = PORT) -> socket.socket:
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", port))


def digest(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()


def welcome(countersign: str) -> bytes:
    return _reply("200 OK", f"Countersign: {countersign}")


def read_head(connection: socket.socket, at_once: int = 1, limit: int = _HEAD_BYTES) -> bytes:
    """Read the head of an HTTP message, `at_once` bytes at a time.

    By default nothing past the head is read, since the stream may go on at once. With a larger
    `at_once`, the result includes whatever came after the head in the same read.
    """
    head = b""
    while b"\r\n\r\n" not in head:
        if len(head) > limit or not (more := connection.recv(at_once)):
            raise ConnectionError("the greeting was cut off")
        head += more
    return head


def _reply(status: str, header: str) -> bytes:
    return f"HTTP/1.1 {status}\r\n{header}\r\nContent-Length: 0\r\n\r\n".encode()


def _is_own(peer: str, local: str) -> bool:
    return peer == local or ipaddress.ip_address(peer.removeprefix("::ffff:")).is_loopback
