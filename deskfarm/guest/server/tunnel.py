"""`POST /connect`: after the reply, the connection is a byte stream to a port in the desktop."""

import socket
import threading
from contextlib import suppress

from ..web import Reply, Request, failure


def connect(request: Request) -> Reply:
    port = int(request.json["port"])
    for host in ("127.0.0.1", "::1"):
        with suppress(OSError):
            inner = socket.create_connection((host, port), timeout=10)
            break
    else:
        return failure(f"nothing listens on port {port}", 502)
    inner.settimeout(None)
    return Reply(b"", then=lambda outer: splice(outer, inner))


def splice(outer: socket.socket, inner: socket.socket) -> None:
    """Copy both ways until both have ended, and close `inner`."""
    with inner:
        back = threading.Thread(target=_copy, args=(inner, outer), daemon=True)
        back.start()
        _copy(outer, inner)
        back.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
