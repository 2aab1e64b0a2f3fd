"""A TCP link on loopback that can be slowed, cut or silenced, as a network can.

with Link(server.port) as link, link.failing("losing replies") as hit:
    call(port=link.port)
    assert hit.is_set()
"""

import random
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

WAYS = ("slow", "reset", "silent", "losing replies")
"""How a link can fail for a while.

- slow: each 64 KB takes up to half a second.
- reset: each connection that is used is reset.
- silent: nothing passes and nobody is told. All then arrives late, as TCP resends it, even if its
  sender has given up or died.
- losing replies: requests arrive, and half of the replies become a reset. The first always does.
"""

REFUSED = b"(the server refused a connection)"
"""What `Link.watching` sees in that case."""

_CLOSE_WITH_RESET = struct.pack("ii", 1, 0)


@dataclass
class _Failure:
    way: str
    hit: threading.Event = field(default_factory=threading.Event)
    mended: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class _Connection:
    client: socket.socket
    server: socket.socket
    is_reset: bool = False
    swallowed: threading.Event | None = None
    """The connection is half-open if it has one, which is set when it swallows something."""

    def reset(self):
        self.is_reset = True
        for end in (self.client, self.server):
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _CLOSE_WITH_RESET)
                end.shutdown(socket.SHUT_RD)  # This wakes its reader, and sends nothing.


class Link:
    def __init__(self, server_port, seed=0):
        """`server_port` may be a function, which is asked at each new connection."""
        self._server_port = server_port if callable(server_port) else lambda: server_port
        self._dice = random.Random(seed)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self._connections = set()
        self._failure = None
        self._forget_next = []
        self._cut_next = {}
        self._watches = {}

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset_all()

    @contextmanager
    def failing(self, way):
        """Gives an event that is set once some traffic has met the failure."""
        assert way in WAYS
        self._failure = failure = _Failure(way)
        try:
            yield failure.hit
        finally:
            self._failure = None
            failure.mended.set()

    def reset_all(self):
        for connection in list(self._connections):
            connection.reset()

    def forget_all(self):
        """Leave every connection half-open for ever, as a firewall that has lost its table does.

        New ones work. Returns an event that is set once an old one has swallowed something.
        """
        swallowed = threading.Event()
        for connection in list(self._connections):
            connection.swallowed = swallowed
        return swallowed

    def forget_next(self):
        """As `forget_all`, for only the next connection that carries a reply."""
        self._forget_next.append(swallowed := threading.Event())
        return swallowed

    def cut_next(self, text):
        """Reset the next reply that holds `text`, just after it. Returns an event for that."""
        self._cut_next[text] = cut = threading.Event()
        return cut

    @contextmanager
    def watching(self, text, seen):
        """Set the event `seen` when `text` passes in either direction."""
        self._watches[key := object()] = text, seen
        try:
            yield
        finally:
            del self._watches[key]

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        with client, socket.socket() as server:
            connection = _Connection(client, server)
            if server.connect_ex(("127.0.0.1", self._server_port())):
                self._show(REFUSED)
                connection.reset()
                return
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections.add(connection)
            requests = threading.Thread(target=self._pump, args=(connection, client), daemon=True)
            requests.start()
            self._pump(connection, server)
            requests.join()
            self._connections.discard(connection)

    def _pump(self, connection, source):
        is_reply = source is connection.server
        sink = connection.client if is_reply else connection.server
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if self._passes(connection, is_reply) and not (
                    is_reply and self._cuts(connection, data)
                ):
                    sink.sendall(data)
                    self._show(data)
        if (failure := self._failure) and failure.way == "silent":
            failure.mended.wait()
        if connection.swallowed and not is_reply:
            connection.reset()
        elif not connection.swallowed and not connection.is_reset:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR if is_reply else socket.SHUT_WR)

    def _passes(self, connection, is_reply):
        if is_reply and self._forget_next and not connection.swallowed:
            with suppress(IndexError):
                connection.swallowed = self._forget_next.pop()
        if connection.swallowed:
            connection.swallowed.set()
            return False
        if failure := self._failure:
            self._meet(failure, connection, is_reply)
        return not connection.is_reset

    def _cuts(self, connection, reply):
        for text in list(self._cut_next):
            if text in reply and (cut := self._cut_next.pop(text, None)):
                connection.client.sendall(reply[: reply.index(text) + len(text)])
                connection.reset()
                cut.set()
                return True
        return False

    def _meet(self, failure, connection, is_reply):
        is_spared = not is_reply or (failure.hit.is_set() and self._dice.random() < 0.5)
        if failure.way == "losing replies" and is_spared:
            return
        failure.hit.set()
        if failure.way == "slow":
            time.sleep(self._dice.uniform(0.05, 0.5))
        elif failure.way == "silent":
            failure.mended.wait()
        else:
            connection.reset()

    def _show(self, data):
        for text, seen in list(self._watches.values()):
            if text in data:
                seen.set()
