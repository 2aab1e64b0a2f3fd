"""Reading a command's output without ever holding much of it, or waiting on what it left behind."""

import fcntl
import os
import select
import threading
import time
from collections.abc import Sequence

_CHUNK = 1 << 16


class Excerpt:
    """The start and the end of a stream, `limit` bytes in all."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - self._limit) > 0:
            middle = self._limit // 2
            del self._kept[middle : middle + excess]
            self._dropped += excess

    def text(self) -> str:
        middle = self._limit // 2
        marker = f"\n[... {self._dropped} bytes cut ...]\n".encode() if self._dropped else b""
        return (self._kept[:middle] + marker + self._kept[middle:]).decode(errors="replace")


class Output:
    """A pair of pipes, for a command's stdout and stderr."""

    def __init__(self, limit: int) -> None:
        pipes = os.pipe(), os.pipe()
        self.stdout, self.stderr = Excerpt(limit), Excerpt(limit)
        self.writers = [writer for _, writer in pipes]
        self._open = {pipes[0][0]: self.stdout, pipes[1][0]: self.stderr}

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, *error: object) -> None:
        """Take what is in the pipes now. A background process may hold them for much longer."""
        for writer in self.writers:
            os.close(writer)
        for reader in _readable(list(self._open), 0):
            self._read(reader, fcntl.fcntl(reader, fcntl.F_GETPIPE_SZ))
        for reader in _readable(list(self._open), 0):
            self._read(reader, 1)
        if self._open:
            threading.Thread(target=_discard, args=(list(self._open),), daemon=True).start()

    def read_until(self, ended: int, seconds: float) -> bool:
        """Read until the descriptor `ended` is readable. False if the time ran out first."""
        deadline = time.monotonic() + seconds
        while True:
            left = max(deadline - time.monotonic(), 0)
            ready = _readable([ended, *self._open], left)
            if ended in ready or not left:
                return ended in ready
            for reader in ready:
                self._read(reader, _CHUNK)

    def _read(self, reader: int, size: int) -> None:
        if data := os.read(reader, size):
            self._open[reader].add(data)
        else:
            del self._open[reader]
            os.close(reader)


def _readable(descriptors: Sequence[int], seconds: float | None) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(None if seconds is None else seconds * 1000)]


def _discard(readers: list[int]) -> None:
    """A closed pipe would kill the background process at its next write."""
    while readers:
        for reader in _readable(readers, None):
            if not os.read(reader, _CHUNK):
                readers.remove(reader)
                os.close(reader)
