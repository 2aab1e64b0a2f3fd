"""Messages between a worker and its confined process: a line of JSON, then any bytes."""

import json
import socket
from typing import IO, Any


def send(channel: socket.socket, fields: dict[str, Any], body: bytes | None = None) -> None:
    line = json.dumps([fields, None if body is None else len(body)], default=_plain)
    channel.sendall(line.encode() + b"\n")
    if body:
        channel.sendall(body)


def receive(stream: IO[bytes], limit: int = 1 << 40) -> tuple[dict[str, Any], bytes | None]:
    """Read one message. Raises `EOFError` at the end, and `ValueError` if it is malformed."""
    if not (line := stream.readline(limit)):
        raise EOFError
    match json.loads(line):
        case [dict(fields), None]:
            return fields, None
        case [dict(fields), int(size)] if 0 <= size <= limit:
            return fields, stream.read(size)
    raise ValueError("it is no message")


def _plain(value: Any) -> Any:
    """Graders return NumPy's numbers, and paths."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
