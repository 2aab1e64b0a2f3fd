"""Passes a browser's requests from a loopback port to the local scheduler's socket.

The browser never holds the farm's token. It gets one that only reads, decides on held actions and
uses leased desktops, and that dies with the relay, after which any local user may take the port.
"""

import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from deskfarm.client.connection import Endpoint
from deskfarm.core.errors import BadInput, Outage
from deskfarm.local.stack import Stack
from deskfarm.runtime.files import atomic_write
from deskfarm.runtime.polling import poll

USUAL_PORT = 8642
"""Tried first, so that links to a local farm last from one day to the next."""

LOCAL_HEADER = "Deskfarm-Local"
"""Tells the page that a command serves it, so that its advice can name that command."""

_DESKTOP = re.compile(r"/v1/desktops(/\w[\w.-]*){2}")
_DESKTOP_STATE = re.compile(rf"{_DESKTOP.pattern}(/steps)?(\?wait=\d+)?")
_LEASE = re.compile(r"/v1/browse/desktops")
_MAY = {
    "POST": re.compile(rf"/v1/asks/\w+|{_LEASE.pattern}|{_DESKTOP.pattern}/steps(\?wait=\d+)?"),
    "DELETE": _DESKTOP,
}
_BODY_BYTES = 256 * 1024
_WATCHING_SECONDS = 3
"""A live desktop's page asks for its state every second."""


@dataclass(frozen=True)
class Address:
    port: int
    token: str

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


class Relay(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, scheduler: httpx.Client, stack: Stack) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.address = Address(self.server_port, secrets.token_urlsafe(24))
        self.is_stopping = False
        self._scheduler = scheduler
        self._stack = stack
        self._watched_until = 0.0

    def forward(self, method: str, path: str, authorization: str, body: bytes) -> httpx.Response:
        headers, expected = {"Content-Type": "application/json"}, f"Bearer {self.address.token}"
        if is_signed_in := secrets.compare_digest(authorization.encode(), expected.encode()):
            headers["Authorization"] = f"Bearer {self._stack.token}"
        try:
            if is_signed_in and _LEASE.fullmatch(path):
                self._stack.want_worker()
            return self._scheduler.request(method, path, headers=headers, content=body)
        except httpx.InvalidURL as error:
            return _refusal(400, str(error))
        except (httpx.TransportError, Outage):
            return _refusal(502, "the local farm has stopped")

    def note_sent(self, path: str, reply: httpx.Response) -> None:
        if _DESKTOP_STATE.fullmatch(path) and reply.status_code == 200:
            is_over = reply.json()["result"] is not None
            self._watched_until = 0 if is_over else time.monotonic() + _WATCHING_SECONDS

    def wait_until_told(self) -> None:
        """Let a page that is watching a desktop learn how it ended, since the relay soon stops."""
        poll(
            lambda: time.monotonic() > self._watched_until, timeout=_WATCHING_SECONDS, interval=0.05
        )

    def handle_error(self, request: object, client_address: object) -> None:
        """A request that is under way when the relay stops finds its connection closed."""
        if not self.is_stopping:
            super().handle_error(request, client_address)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    server: Relay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def do_GET(self) -> None:
        self._relay(b"")

    def do_POST(self) -> None:
        length, may = self.headers.get("Content-Length", "0"), _MAY[self.command]
        if may.fullmatch(self.path) and length.isdecimal() and int(length) <= _BODY_BYTES:
            self._relay(self.rfile.read(int(length)))
        else:
            self.close_connection = True
            self._send(_refusal(403, "the viewer only reads, approves, and uses leased desktops"))

    do_DELETE = do_POST

    def handle(self) -> None:
        with suppress(ConnectionError):  # A browser hangs up on what it no longer wants.
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def _relay(self, body: bytes) -> None:
        authorization = self.headers.get("Authorization", "")
        self._send(reply := self.server.forward(self.command, self.path, authorization, body))
        self.server.note_sent(self.path, reply)

    def _send(self, reply: httpx.Response) -> None:
        self.send_response_only(reply.status_code)
        for name, value in [*reply.headers.multi_items(), (LOCAL_HEADER, "true")]:
            self.send_header(name, value)
        if self.close_connection:  # Or the browser might send its next request on it.
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(reply.content)


def _refusal(status: int, message: str) -> httpx.Response:
    return httpx.Response(status, json={"detail": message})


def running_relays(stack: Stack) -> Iterator[Address]:
    """Those of other commands on this farm. A lock shows that each is alive, and no request."""
    for file in sorted(stack.folder.glob("viewer.*.token")):
        try:
            with FileLock(file.with_suffix(".lock"), timeout=0):
                continue
        except Timeout:
            yield Address(int(file.name.split(".")[1]), file.read_text())


@contextmanager
def relaying(endpoint: Endpoint, stack: Stack, port: int) -> Iterator[Relay]:
    """Port 0 means the usual one, or else any that is free."""
    transport = httpx.HTTPTransport(uds=str(endpoint.socket), verify=False)
    with httpx.Client(base_url="http://local", transport=transport, timeout=300) as scheduler:
        try:
            relay = Relay(port or USUAL_PORT, scheduler, stack)
        except (OSError, OverflowError) as error:
            if port:
                raise BadInput(f"--port {port} cannot be used: {error}") from error
            relay = Relay(0, scheduler, stack)
        with relay, _announcing(relay.address, stack.folder):
            threading.Thread(target=relay.serve_forever, args=(0.1,), daemon=True).start()
            try:
                yield relay
            finally:
                relay.is_stopping = True
                relay.shutdown()


@contextmanager
def _announcing(address: Address, private: Path) -> Iterator[None]:
    with atomic_write(file := private / f"viewer.{address.port}.token") as draft:
        draft.write_text(address.token)
    with FileLock(file.with_suffix(".lock")):
        yield
