"""The desktop's end of the reverse tunnel. It runs on any Python 3, and opens no connection.

The worker keeps some connections idle, each begun with the token. For each caller, one of them is
sent the index of the caller's port as a byte, and is then joined to the caller.

The arguments are the token, the worker's port, and how many loopback ports follow that port.
"""

import os
import queue
import socket
import sys
import threading
from contextlib import suppress

_SECONDS = 120


def main(token: str, port: str, count: str) -> None:
    # A VM with OSWorld's guest server, or an attached machine, is reached by its network card.
    worker_listener = socket.create_server(("", int(port)))
    listeners = [socket.create_server(("127.0.0.1", int(port) + 1 + n)) for n in range(int(count))]
    if os.fork():
        return
    os.setsid()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    waiting: queue.Queue[socket.socket] = queue.Queue()

    def admit(worker: socket.socket) -> None:
        with suppress(OSError):
            if worker.recv(len(token), socket.MSG_WAITALL) == token.encode():
                return waiting.put(worker)
        return worker.close()

    def join(caller: socket.socket, number: int) -> None:
        with caller, suppress(OSError, queue.Empty), waiting.get(timeout=_SECONDS) as worker:
            worker.sendall(bytes([number]))
            threading.Thread(target=copy, args=(caller, worker), daemon=True).start()
            copy(worker, caller)

    def serve(number: int) -> None:
        while True:
            with suppress(OSError, RuntimeError):  # The desktop may be at its cap on threads.
                threading.Thread(target=join, args=(listeners[number].accept()[0], number)).start()

    for number in range(len(listeners)):
        threading.Thread(target=serve, args=(number,)).start()
    while True:
        with suppress(OSError, RuntimeError):
            threading.Thread(target=admit, args=(worker_listener.accept()[0],)).start()


def copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main(*sys.argv[1:])
