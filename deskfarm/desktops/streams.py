"""The open connections to a desktop that lives on after it is closed, to end them all at once."""

import socket
import threading
import weakref
from contextlib import suppress


class Streams:
    def __init__(self) -> None:
        self.ended = threading.Event()
        self._open: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._lock = threading.Lock()

    def add(self, stream: socket.socket) -> socket.socket:
        """Raises `OSError` if they have ended."""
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
