"""Forwarding a desktop's HTTP request to a site. Nothing in a request can choose the host."""

import functools
import http.client
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

SECONDS = 60
_CHUNK = 1 << 16
_GATEWAY_FAILURES = (502, 503, 504)
_HOP_BY_HOP = {"connection", "keep-alive", "te", "transfer-encoding", "upgrade", "expect", "host"}
_WITH_AN_ADDRESS = {"location", "origin", "referer", "access-control-allow-origin"}
_FAILURES = (OSError, http.client.HTTPException)


@dataclass
class Site:
    name: str
    url: str
    local_url: str
    """The site's address in the desktop."""
    outage: str | None = None
    """Why a request failed, if the site was down at the time."""

    def connect(self) -> http.client.HTTPConnection:
        parts = urlsplit(self.url)
        if parts.scheme == "https":
            return http.client.HTTPSConnection(parts.netloc, timeout=SECONDS, context=_tls())
        return http.client.HTTPConnection(parts.netloc, timeout=SECONDS)

    def probe(self) -> None:
        """Note an outage if even its first page fails, which no request of an agent's explains."""
        try:
            with closing(self.connect()) as connection:
                connection.request("GET", "/")
                with connection.getresponse() as reply:
                    if reply.status in _GATEWAY_FAILURES:
                        self.outage = f"status {reply.status}"
        except _FAILURES as error:
            self.outage = str(error) or type(error).__name__


def with_origin(url: str, old: str, new: str) -> str:
    """The same place at the origin `new`, if it is at `old`."""
    return new + url.removeprefix(old) if f"{url}/".startswith((f"{old}/", f"{old}?")) else url


def forward_request(site: Site, stream: socket.socket) -> None:
    stream.settimeout(SECONDS)
    with suppress(OSError):
        _Handler(stream, site)


class _Handler(BaseHTTPRequestHandler):
    """Forwards one request. It speaks HTTP/1.0, so the connection ends with the reply."""

    def __init__(self, stream: socket.socket, site: Site) -> None:
        self._site = site
        super().__init__(stream, ("desktop", 0), None)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        size = self.headers.get("Content-Length", "0")
        if not self.path.startswith("/") or not size.isdecimal():
            return self.send_error(400)
        if "Transfer-Encoding" in self.headers:
            return self.send_error(411)
        with closing(self._site.connect()) as connection:
            try:
                connection.connect()
            except OSError as error:
                self._site.outage = str(error)
                return self.send_error(502)
            try:
                reply = self._send(connection, int(size))
            except (*_FAILURES, ValueError):
                self._site.probe()
                return self.send_error(502)
            with reply:
                if reply.status in _GATEWAY_FAILURES:
                    self._site.probe()
                return self._send_back(reply)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def _send(self, connection: http.client.HTTPConnection, size: int) -> http.client.HTTPResponse:
        site = self._site
        connection.putrequest(self.command, self.path, skip_accept_encoding=True)
        for name, value in _forwarded_headers(self.headers, site.local_url, site.url):
            connection.putheader(name, value)
        connection.putheader("Connection", "close")
        connection.endheaders()
        while size and (data := self.rfile.read(min(size, _CHUNK))):
            connection.send(data)
            size -= len(data)
        return connection.getresponse()

    def _send_back(self, reply: http.client.HTTPResponse) -> None:
        self.send_response_only(reply.status, reply.reason)
        for name, value in _forwarded_headers(reply.headers, self._site.url, self._site.local_url):
            self.send_header(name, value)
        self.end_headers()
        with suppress(http.client.HTTPException):
            while data := reply.read1(_CHUNK):
                self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _forwarded_headers(headers: Message, old: str, new: str) -> Iterator[tuple[str, str]]:
    """The headers that go on, each on one line, with the origin `old` turned into `new`."""
    for name, folded in headers.items():
        value = re.sub(r"[\r\n]+", " ", folded)
        if name.lower() not in _HOP_BY_HOP:
            yield name, with_origin(value, old, new) if name.lower() in _WITH_AN_ADDRESS else value


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
