"""A client's hold on the local stack, which it starts if none is running."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.settings import Settings
from deskfarm.local import handshake, redis_server
from deskfarm.local.handshake import Greeting

START_SECONDS = 180
LOG_BYTES = 16 * 1024 * 1024


class Stack:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: subprocess.Popen[bytes] | None = None
        self.log = handshake.log_path(settings)
        try:
            self.log.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(settings.home / "stack.lock")
            lock.acquire()
        except OSError as error:
            raise BadInput(f"DESKFARM_HOME: {settings.home} cannot be used: {error}") from error
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            greeting = self._join() or self._start()
            self.folder = self._accept(greeting)
            self.token = greeting.token
        except BaseException:
            self.close()
            raise
        finally:
            lock.release()

    def want_worker(self) -> None:
        self.check()
        self._socket.sendall(handshake.WANT_WORKER)

    def check(self) -> None:
        """Raise if the stack has gone, for then no wait will bring it back."""
        try:
            self._socket.send(b"")
        except OSError as error:
            raise Outage(f"the local farm has stopped: see {self.log}") from error

    def close(self) -> None:
        """Release the stack. The last client returns only when the stack's processes have ended."""
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            while self._socket.recv(4096):
                pass
        if self._process is not None:
            with suppress(subprocess.TimeoutExpired):  # Other clients still hold it.
                self._process.wait(timeout=1)

    def _join(self) -> Greeting | None:
        with suppress(OSError):
            folder = handshake.link(self._settings).readlink()
            # After a reboot the link may lead to a name that someone else has taken.
            if folder.stat().st_uid == os.geteuid():
                self._socket.connect(str(folder / "hold.sock"))
                return self._read_greeting()
        return None

    def _start(self) -> Greeting:
        redis_server.require()
        if self.log.exists() and self.log.stat().st_size > LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old.log"))
        self._socket.close()
        self._socket, theirs = socket.socketpair()
        with theirs, self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-Pm", "deskfarm.local.supervisor", str(theirs.fileno())],
                env={**os.environ, **handshake.to_environment(self._settings)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the client, which then lets go.
            )
        with suppress(OSError):
            if greeting := self._read_greeting():
                return greeting
        raise Outage(f"the local farm did not start: see {self.log}")

    def _read_greeting(self) -> Greeting | None:
        self._socket.settimeout(START_SECONDS)
        with self._socket.makefile("rb") as lines:
            line = lines.readline()
        return Greeting.model_validate_json(line) if line else None

    def _accept(self, greeting: Greeting) -> Path:
        if greeting.folder is None:
            raise BadInput(greeting.error)
        ours = handshake.fingerprint(self._settings)
        if differing := [name for name in ours if ours[name] != greeting.settings.get(name)]:
            raise BadInput(
                f"another command is running the farm in {self._settings.home}, and differs in "
                f"{', '.join(differing)}: match it, wait for it, or set another DESKFARM_HOME"
            )
        return greeting.folder
