"""Trying to reach the chart's listener from inside a pod, which NetworkPolicy should prevent.

Every desktop pod does so before an agent gets it. As a program, this is a node's canary pod.
"""

import argparse
import errno
import socket
import threading
import time
from typing import NoReturn

from .. import web
from . import gateway

_TRIES = 3
"""One lost packet must not pass for isolation."""
_SECONDS = 0.5
_REJECTED = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EPERM, errno.EACCES)


def reaches(host: str, port: int) -> bool:
    """Whether a connection succeeds. A failure that no firewall causes raises `OSError`."""
    for _ in range(_TRIES):
        try:
            socket.create_connection((host, port), _SECONDS).close()
        except OSError as error:
            if not isinstance(error, TimeoutError) and error.errno not in _REJECTED:
                raise
        else:
            return True
    return False


def reach(request: web.Request) -> web.Reply:
    """The route by which a worker has its desktop pod try to reach the listener."""
    return web.as_json({"reached": reaches(request.json["host"], request.json["port"])})


def serve(listener: socket.socket, node: str) -> NoReturn:
    """Serve `/call-back`. The route needs no key, so it connects only to its own caller."""
    began = time.monotonic()

    def serve_caller(connection: socket.socket, caller: str) -> None:
        def call_back(request: web.Request) -> web.Reply:
            age = time.monotonic() - began
            reached = reaches(caller.removeprefix("::ffff:"), request.json["port"])
            return web.as_json({"node": node, "age": age, "reached": reached})

        web.serve_connection(connection, {"/call-back": call_back})

    while True:
        connection, (caller, *_) = listener.accept()
        threading.Thread(target=serve_caller, args=(connection, caller), daemon=True).start()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--node", required=True)
    options = parser.parse_args()
    serve(gateway.listen(options.port), options.node)
