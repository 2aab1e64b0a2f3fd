"""A reverse tunnel: ports on a desktop's loopback that the worker serves.

Only the worker may open connections. So it keeps a pool of idle ones to `inside`, which runs in the
desktop and hands one to each caller.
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
from deskfarm.tasks.setup.reverse_tunnel import inside

Handler = Callable[[socket.socket], None]

_RETRY_SECONDS = 0.5


class ReverseTunnel:
    """The worker connects to `port`. `handlers` serve the next ports until the attempt ends."""

    def __init__(self, bench: Bench, port: int, handlers: Sequence[Handler]) -> None:
        self._desktop, self._port, self._handlers = bench.desktop, port, handlers
        self._token = secrets.token_hex(16)
        self._starting = threading.RLock()
        self._ended = threading.Event()
        bench.stack.callback(self._ended.set)

    def open(self, pool_size: int) -> None:
        """Serve up to `pool_size` callers at once."""
        if (done := self.ensure_running()).exit_code != 0:
            raise SetupFailed(
                f"the reverse tunnel on port {self._port} did not start: {done.stderr[-1000:]}"
            )
        try:
            self._desktop.connect(self._port).close()
        except ConnectionError as error:  # As behind an attached machine's firewall.
            raise SetupFailed(f"the worker cannot reach its reverse tunnel: {error}") from error
        for _ in range(pool_size):
            threading.Thread(target=self._serve, name="reverse-tunnel", daemon=True).start()

    def ensure_running(self) -> Completed:
        """Start the desktop's end. If that is already running, this fails and does no harm."""
        arguments = [self._token, str(self._port), str(len(self._handlers))]
        program = Path(inside.__file__).read_text()
        # Without the lock, this could return while another start has bound only some ports.
        with self._starting:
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
                    self.ensure_running()
                finally:
                    self._starting.release()
        return False
