"""QEMU's control protocol: one JSON object a line, with events between the replies."""

import json
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

_SECONDS = 120


class Refused(OSError):
    """QEMU answered with an error."""


class Monitor:
    """Every method raises `OSError` if QEMU has gone or is stuck."""

    def __init__(self, stream: socket.socket) -> None:
        stream.settimeout(_SECONDS)
        self._stream, self._lines = stream, stream.makefile("rb")
        self._lock = threading.Lock()
        self.events: dict[str, dict[str, Any]] = {}
        """The latest of each kind that came before the last reply, or before QEMU's end."""

    def execute(self, command: str, arguments: object = None, *, fds: Sequence[int] = ()) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments or {}}).encode() + b"\n"
        with self._lock:
            with suppress(BrokenPipeError):  # Its last events are still to be read.
                socket.send_fds(self._stream, [request], fds)
            for line in self._lines:
                if not line.endswith(b"\n"):
                    break
                match json.loads(line):
                    case {"event": name} as event:
                        self.events[name] = event.get("data", {})
                    case {"error": error}:
                        raise Refused(f"QEMU refused {command}: {error['desc']}")
                    case {"return": value}:
                        return value
        raise ConnectionError("QEMU has ended")

    def close(self) -> None:
        with self._lock:
            self._lines.close()
            self._stream.close()
