"""Ports on a desktop's loopback that the worker serves, though only the worker opens connections.

It keeps some lines open to `inside`, which runs in the desktop and gives each to a caller.
"""

import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from deskfarm.core.actions import Completed
from deskfarm.core.errors import DeskfarmError, SetupFailed
from deskfarm.tasks.base import Bench
from deskfarm.tasks.setup.relay import inside

Handler = Callable[[socket.socket], None]

_RETRY_SECONDS = 0.5


class Relay:
    """The worker calls `port`, and `handlers` serve the ports after it, until the attempt ends."""

    def __init__(self, bench: Bench, port: int, handlers: Sequence[Handler]) -> None:
        self._desktop, self._port, self._handlers = bench.desktop, port, handlers
        self._token = secrets.token_hex(16)
        self._starting = threading.RLock()
        self._ended = threading.Event()
        bench.stack.callback(self._ended.set)

    def open(self, lines: int) -> None:
        """Serve up to `lines` callers at once."""
        if (done := self.mend()).exit_code != 0:
            raise SetupFailed(
                f"the relay on port {self._port} did not start: {done.stderr[-1000:]}"
            )
        try:
            self._desktop.connect(self._port).close()
        except ConnectionError as error:  # As behind an attached machine's firewall.
            raise SetupFailed(f"the worker cannot reach its relay: {error}") from error
        for _ in range(lines):
            threading.Thread(target=self._serve, name="relay", daemon=True).start()

    def mend(self) -> Completed:
        """Start it in the desktop. This fails, and does no harm, unless the agent has killed it."""
        arguments = [self._token, str(self._port), str(len(self._handlers))]
        program = Path(inside.__file__).read_text()
        with self._starting:  # Or this could return while another start has bound only some ports.
            return self._desktop.execute(["python3", "-I", "-S", "-c", program, *arguments])

    def _serve(self) -> None:
        while not self._ended.is_set():
            # The attempt's own calls tell whose fault it is.
            with suppress(OSError, DeskfarmError):
                if self._serve_one():
                    continue
            self._ended.wait(_RETRY_SECONDS)

    def _serve_one(self) -> bool:
        try:
            with self._desktop.connect(self._port) as stream:
                stream.settimeout(None)  # Closing the desktop ends this wait.
                stream.sendall(self._token.encode())
                number = stream.recv(1)
                if number and number[0] < len(self._handlers):
                    self._handlers[number[0]](stream)
                    return True
        except ConnectionRefusedError:
            if not self._ended.is_set() and self._starting.acquire(blocking=False):
                try:
                    self.mend()
                finally:
                    self._starting.release()
        return False
