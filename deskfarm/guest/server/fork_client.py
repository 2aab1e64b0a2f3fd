"""The client of `forkserver`. The agent can kill that server, so every script has a fallback."""

import json
import signal
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress

from ..commands import Result, Runner, memory_file
from ..output import Output
from ..processes import kill_tree

_START_SECONDS = 20


class ForkClient:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._requests = self._start()

    def run(
        self, script: str, seconds: float, output_bytes: int, env: Mapping[str, str]
    ) -> Result | None:
        """Run a script in a fork. None means that the script has not run, and never will."""
        report, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with report, Output(output_bytes) as output:
            with theirs, memory_file(script) as file, suppress(OSError):
                descriptors = [file, *output.writers, theirs.fileno()]
                socket.send_fds(self._requests, [json.dumps(env).encode()], descriptors)
            pid = _await_pid(report)
            if pid is None:
                self._requests.close()
                self._requests = self._start()
                return None
            status: int | None = None
            if output.read_until(report.fileno(), seconds):
                # With no exit status, the script has killed the server, as `pkill python` would.
                status = int(message) if (message := report.recv(64)) else -signal.SIGKILL
                if not message:
                    kill_tree(pid)
            else:
                kill_tree(pid)
        return Result.of(output, status)

    def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, suppress(OSError):
            code = (
                f"import socket, {__package__}.forkserver as server;"
                f"server.main(socket.socket(fileno={theirs.fileno()}))"
            )
            server = self._runner.start(["python3", "-P", "-c", code], pass_fds=[theirs.fileno()])
            threading.Thread(target=server.wait, daemon=True).start()
        return ours


def _await_pid(report: socket.socket) -> int | None:
    report.settimeout(_START_SECONDS)
    try:
        message = report.recv(64)
    except TimeoutError:
        # A child that cannot report its pid exits, so this decides whether the script runs.
        report.shutdown(socket.SHUT_RD)
        message = report.recv(64)
    return int(message[4:]) if message.startswith(b"pid ") else None
