"""Port forwarding from a confined process's loopback to its desktop, by way of the worker."""

import select
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from deskfarm.core.errors import DeskfarmError

Connect = Callable[[int], socket.socket]

_MAX_CONNECTIONS = 64


class Forwarders:
    """The listening sockets were made in the process's network namespace, and handed to us."""

    def __init__(
        self,
        listeners: Sequence[socket.socket],
        connect: Connect,
        on_fault: Callable[[DeskfarmError], None],
    ) -> None:
        self._listeners = list(listeners)
        self._connect = connect
        self._on_fault = on_fault
        """Called if the desktop is gone, which a grader would mistake for a missing file."""
        self._streams: set[socket.socket] = set()
        for listener in listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def close(self) -> None:
        for stream in (*self._listeners, *self._streams.copy()):
            with suppress(OSError):
                stream.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener: socket.socket) -> None:
        with listener, suppress(OSError):
            port = listener.getsockname()[1]
            while True:
                client, _ = listener.accept()
                if len(self._streams) >= _MAX_CONNECTIONS:
                    client.close()
                    continue
                self._streams.add(client)
                threading.Thread(target=self._forward, args=(client, port), daemon=True).start()

    def _forward(self, client: socket.socket, port: int) -> None:
        with client:
            try:
                with suppress(OSError), self._connect(port) as guest:
                    _pump(client, guest)
            except DeskfarmError as fault:
                self._on_fault(fault)
            finally:
                self._streams.discard(client)


def _pump(client: socket.socket, guest: socket.socket) -> None:
    """Copy both ways until either side closes. HTTP and WebSocket clients need no half-close."""
    routes = {client.fileno(): (client, guest), guest.fileno(): (guest, client)}
    poller = select.poll()
    for stream in (client, guest):
        stream.settimeout(120)
        poller.register(stream, select.POLLIN)
    while True:
        for descriptor, _ in poller.poll():
            source, target = routes[descriptor]
            if not (data := source.recv(1 << 18)):
                return
            target.sendall(data)
