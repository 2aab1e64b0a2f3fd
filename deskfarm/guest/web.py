"""Just enough HTTP for the guest: routes are functions from a `Request` to a `Reply`."""

import json
import os
import socket
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from typing import Any, BinaryIO
from urllib.parse import parse_qsl


@dataclass
class Request:
    body: bytes
    content_type: str

    @cached_property
    def json(self) -> dict[str, Any]:
        fields = json.loads(self.body or b"{}")
        if not isinstance(fields, dict):
            raise ValueError("the body must be a JSON object")
        return fields

    @cached_property
    def form(self) -> dict[str, bytes]:
        if self.content_type.startswith("multipart/"):
            return parse_multipart(self.body, self.content_type)
        if self.content_type.startswith("application/json"):
            return {name: str(value).encode() for name, value in self.json.items()}
        return {name: value.encode() for name, value in parse_qsl(self.body.decode())}


@dataclass
class Reply:
    body: bytes | BinaryIO
    status: int = 200
    content_type: str = "application/octet-stream"
    then: Callable[[socket.socket], None] | None = None
    """Takes over the connection once the reply is sent."""


Routes = Mapping[str, Callable[[Request], Reply]]


def as_json(value: object, status: int = 200) -> Reply:
    return Reply(json.dumps(value).encode(), status, "application/json")


def as_text(text: str, status: int = 200) -> Reply:
    return Reply(text.encode(errors="replace"), status, "text/plain; charset=utf-8")


def failure(message: str, status: int) -> Reply:
    """OSWorld's clients look for the reason under either key."""
    return as_json({"status": "error", "message": message, "error": message}, status)


def parse_multipart(body: bytes, content_type: str) -> dict[str, bytes]:
    # Imported here, because it is slow to load and the sandbox init never needs it.
    from python_multipart import create_form_parser

    parts: dict[str, bytes] = {}

    def on_field(field: Any) -> None:
        parts[field.field_name.decode()] = field.value or b""

    def on_file(file: Any) -> None:
        parts[file.field_name.decode()] = file.file_object.getvalue()

    in_memory = {"MAX_MEMORY_FILE_SIZE": len(body)}
    headers = {"Content-Type": content_type.encode()}
    parser = create_form_parser(headers, on_field, on_file, config=in_memory)
    parser.write(body)
    parser.finalize()
    return parts


def serve(channel: int, routes: Routes) -> None:
    """Serve each connection whose descriptor arrives on the socket `channel`, until that closes.

    A channel has no address, so nothing in the desktop can reach, remove or impersonate it.
    """
    os.set_inheritable(channel, False)
    with socket.socket(fileno=channel) as receiver:
        while True:
            message, descriptors, _, _ = socket.recv_fds(receiver, 1, 1)
            if not message:
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
                connection = socket.socket(fileno=descriptor)
                try:
                    threading.Thread(
                        target=serve_connection, args=(connection, routes), daemon=True
                    ).start()
                except RuntimeError:  # No thread to spare. The caller tries again.
                    connection.close()


def serve_connection(connection: socket.socket, routes: Routes) -> None:
    with connection, suppress(OSError):
        _Handler(connection, routes)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket.socket, routes: Routes) -> None:
        self._routes = routes
        super().__init__(connection, ("worker", 0), None)  # type: ignore[arg-type]

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        reply = self._answer(Request(body, self.headers.get("Content-Type", "")))
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        if isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)
        else:
            with reply.body as file:
                size = os.fstat(file.fileno()).st_size
                self.send_header("Content-Length", str(size))
                self.end_headers()
                if size and self.connection.sendfile(file, count=size) < size:
                    self.close_connection = True
        if reply.then:
            self.close_connection = True
            reply.then(self.connection)

    do_GET = do_POST

    def _answer(self, request: Request) -> Reply:
        route = self._routes.get(self.path.partition("?")[0])
        if route is None:
            return failure(f"there is no route {self.path}", 404)
        try:
            return route(request)
        except KeyError as error:
            return failure(f"the request has no {error}", 400)
        except (ValueError, TypeError) as error:
            return failure(str(error), 400)
        except OSError as error:
            return failure(str(error), 500)
        except Exception as error:
            traceback.print_exc()
            return failure(repr(error), 500)

    def log_message(self, format: str, *args: Any) -> None:
        pass
