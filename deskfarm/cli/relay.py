"""Passes a browser's requests from a loopback port to the local scheduler's socket.

The browser never holds the farm's token. It gets one that only reads, decides on held actions and
drives leased desktops, and that dies with the relay, after which any local user may take the port.
"""

import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from deskfarm.client.connection import Endpoint
from deskfarm.core.errors import BadInput

USUAL_PORT = 8642
"""Tried first, so that links to a local farm last from one day to the next."""

_MAY_POST = re.compile(r"/v1/(asks/\w+|desktops(/\w[\w.-]*){2}/steps(\?wait=\d+)?)")
_BODY_BYTES = 256 * 1024


class Relay(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, scheduler: httpx.Client, farm_token: str) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = secrets.token_urlsafe(24)
        self._scheduler = scheduler
        self._farm_token = farm_token

    def forward(self, method: str, path: str, authorization: str, body: bytes) -> httpx.Response:
        headers = {"Content-Type": "application/json"}
        if secrets.compare_digest(authorization.encode(), f"Bearer {self.token}".encode()):
            headers["Authorization"] = f"Bearer {self._farm_token}"
        try:
            return self._scheduler.request(method, path, headers=headers, content=body)
        except httpx.InvalidURL as error:
            return _refusal(400, str(error))
        except httpx.TransportError:
            return _refusal(502, "the local farm has stopped")


class _Handler(BaseHTTPRequestHandler):
    server: Relay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def do_GET(self) -> None:
        self._relay(b"")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if _MAY_POST.fullmatch(self.path) and length.isdecimal() and int(length) <= _BODY_BYTES:
            self._relay(self.rfile.read(int(length)))
        else:
            self.close_connection = True
            self._send(_refusal(403, "the viewer only reads, approves, and drives leased desktops"))

    def handle(self) -> None:
        with suppress(ConnectionError):  # A browser hangs up on what it no longer wants.
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def _relay(self, body: bytes) -> None:
        authorization = self.headers.get("Authorization", "")
        self._send(self.server.forward(self.command, self.path, authorization, body))

    def _send(self, reply: httpx.Response) -> None:
        self.send_response_only(reply.status_code)
        for name, value in reply.headers.multi_items():
            self.send_header(name, value)
        if self.close_connection:  # Or the browser might send its next request on it.
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(reply.content)


def _refusal(status: int, message: str) -> httpx.Response:
    return httpx.Response(status, json={"detail": message})


@contextmanager
def relaying(endpoint: Endpoint, port: int) -> Iterator[Relay]:
    """Port 0 means the usual one, or else any that is free."""
    transport = httpx.HTTPTransport(uds=str(endpoint.socket), verify=False)
    with httpx.Client(base_url="http://local", transport=transport, timeout=300) as scheduler:
        try:
            relay = Relay(port or USUAL_PORT, scheduler, endpoint.token)
        except (OSError, OverflowError) as error:
            if port:
                raise BadInput(f"--port {port} cannot be used: {error}") from error
            relay = Relay(0, scheduler, endpoint.token)
        with relay:
            threading.Thread(target=relay.serve_forever, args=(0.1,), daemon=True).start()
            try:
                yield relay
            finally:
                relay.shutdown()
