"""Connections to a guest, and HTTP over them. Nothing that a guest sends is trusted."""

import http.client
import json
import socket
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress

from deskfarm.core import limits
from deskfarm.core.desktop import GuestReply

Dial = Callable[[], socket.socket]
JSON = {"Content-Type": "application/json"}
PROBE_SECONDS = 15
EMULATION_SLOWDOWN = 30
"""An emulated second takes about 7 s of a core, and a core may be shared four ways."""
_HEADER_BYTES = 4096


class TooLarge(Exception):
    """The reply is over `limits.TRANSFER_BYTES`."""


class Channel:
    """A socket pair into a sandbox, which has no address. Connections go over it as descriptors."""

    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._ours.settimeout(30)

    def dial(self) -> socket.socket:
        near, far = socket.socketpair()
        with far:
            try:
                socket.send_fds(self._ours, [b"."], [far.fileno()])
            except OSError:
                near.close()
                raise
        return near

    def close(self) -> None:
        self._ours.close()
        self.theirs.close()


class Streams:
    """The open connections to a desktop that outlives `close`, so that they can all be ended."""

    def __init__(self) -> None:
        self.ended = threading.Event()
        self._open: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._lock = threading.Lock()

    def add(self, stream: socket.socket) -> socket.socket:
        """Raises `OSError` once `end` has been called."""
        with self._lock:
            if self.ended.is_set():
                stream.close()
                raise OSError("the desktop was closed")
            self._open.add(stream)
        return stream

    def end(self) -> None:
        with self._lock:
            self.ended.set()
            for stream in self._open:
                with suppress(OSError):
                    stream.shutdown(socket.SHUT_RDWR)


class _StretchedSocket(socket.socket):
    def settimeout(self, value: float | None) -> None:
        super().settimeout(value and value * EMULATION_SLOWDOWN)


def stretched(stream: socket.socket) -> socket.socket:
    """The same connection, with each time-out made longer for an emulated guest.

    Such a guest's clock counts instructions, so its own limits hold however crowded the host is.
    While it works, one of its seconds takes many of the host's.
    """
    timeout, slow = stream.gettimeout(), _StretchedSocket(fileno=stream.detach())
    slow.settimeout(timeout)
    return slow


def post(
    dial: Dial, route: str, body: bytes, headers: Mapping[str, str], timeout: float
) -> GuestReply:
    """Raises `OSError` if no whole reply came."""
    return _request(dial, "POST", route, body, headers, timeout)


def probe(dial: Dial, route: str) -> bytes | None:
    """The body of the reply to an empty request, or None if the other end does not answer."""
    try:
        return post(dial, route, b"", {}, PROBE_SECONDS).body
    except OSError:
        return None


def get(dial: Dial, route: str, timeout: float) -> GuestReply:
    return _request(dial, "GET", route, None, {}, timeout)


def _request(
    dial: Dial,
    method: str,
    route: str,
    body: bytes | None,
    headers: Mapping[str, str],
    timeout: float,
) -> GuestReply:
    with dial() as stream:
        stream.settimeout(timeout)
        connection = http.client.HTTPConnection("desktop")
        connection.sock = stream
        try:
            connection.request(method, route, body, dict(headers))
            with connection.getresponse() as response:
                if response.length is None:
                    raise ConnectionError("the reply has no length")
                if response.length > limits.TRANSFER_BYTES:
                    raise TooLarge
                return GuestReply(response.status, response.read())
        except http.client.HTTPException as error:
            raise ConnectionError(f"the reply was cut off: {error!r}") from error


def tunnel(dial: Dial, port: int, timeout: float) -> socket.socket | None:
    """A stream to a port in the desktop, or None if the guest says that the port is closed."""
    body = json.dumps({"port": port}).encode()
    stream = dial()
    try:
        stream.settimeout(timeout)
        stream.sendall(
            b"POST /connect HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        # A byte at a time, as whatever follows the header is the caller's.
        header = b""
        while not header.endswith(b"\r\n\r\n"):
            if not (byte := stream.recv(1)) or len(header) > _HEADER_BYTES:
                raise ConnectionError("the reply was cut off")
            header += byte
    except OSError:
        stream.close()
        raise
    if not header.startswith(b"HTTP/1.1 200"):
        stream.close()
        return None
    stream.settimeout(None)
    return stream
