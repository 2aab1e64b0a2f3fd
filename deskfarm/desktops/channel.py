"""HTTP to a guest, over whatever gives a connected socket. Nothing that it sends is trusted."""

import http.client
import json
import socket
from collections.abc import Callable, Mapping

from deskfarm.core import limits
from deskfarm.core.desktop import GuestReply

Dial = Callable[[], socket.socket]
JSON = {"Content-Type": "application/json"}
_HEADER_BYTES = 4096


class TooLarge(Exception):
    """The reply is over `limits.TRANSFER_BYTES`."""


class Channel:
    """A way in to a sandbox that has no address: each connection is handed through it."""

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


def post(
    dial: Dial, route: str, body: bytes, headers: Mapping[str, str], timeout: float
) -> GuestReply:
    """Raises `OSError` if no whole reply came."""
    return _request(dial, "POST", route, body, headers, timeout)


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
    """A stream to a port in the desktop, or None if the guest says that it is closed."""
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
