"""The HTTP connection to a model server, through which every provider sends its requests.

The connection holds the key, checks the address, keeps the time-out and the cost cap, and ends a
request when its attempt is cancelled. A blocking read cannot be interrupted, so the attempt's own
thread runs an event loop for the length of each request. Ending a request closes its socket, which
tells the server to stop generating.
"""

import asyncio
import functools
import ipaddress
import json
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx
from pydantic_core import to_json

from deskfarm.actions.reply_protocol import storable
from deskfarm.core import limits
from deskfarm.core.errors import DeskfarmError, Unparseable
from deskfarm.inference.api_errors import ApiError
from deskfarm.inference.loose_json import read_json
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress, Hooks
from deskfarm.runtime.keepalive import keep_alive

WAITED_HEADER = "Deskfarm-Waited-Ms"
"""How long the weights proxy held a request while it loaded the weights."""

_CONNECT_SECONDS = 10
_SECRET_CHARS = 16
_OWN_HEADERS = {"host", "content-length", "transfer-encoding", "accept-encoding", "connection"}
"""An SDK sets these for a connection of its own, and they would be wrong for this one."""


@functools.cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates takes longer than all else in opening a policy."""
    return httpx.create_ssl_context()


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(default="", repr=False)
    egress: Egress | None = None
    """Which addresses it may have. None for a server that the farm or its operator chose."""
    key_header: str = "Authorization"

    @classmethod
    def of(
        cls,
        url: str | None,
        key: str | None,
        egress: Egress | None = None,
        key_header: str = "Authorization",
    ) -> "Endpoint":
        """Raises `ValueError`, with a message for the user."""
        if url is None:
            raise ValueError("policy.url: no server is running for this policy")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError(f"policy.url: the key for {url} has characters that no key can have")
        return cls(url=url, key=key, egress=egress, key_header=key_header)

    def client_options(self, timeout: float, *, is_async: bool = False) -> dict[str, Any]:
        """The client's requests may raise `AddressRefused`."""
        hooks: Hooks = {"request": []}
        if self.egress:
            hooks = self.egress.async_hooks() if is_async else self.egress.hooks()
        hooks["request"].append(self._watch_async if is_async else self._watch)
        scheme = "Bearer " if self.key_header.lower() == "authorization" else ""
        return {
            "event_hooks": hooks,
            "headers": {self.key_header: scheme + self.key} if self.key else {},
            "timeout": httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            "verify": _tls(),
            # A proxy's loopback is not ours.
            "trust_env": not is_loopback(httpx.URL(self.url).host),
            # uvicorn hangs up after 5 idle seconds, and a request sent just then is lost.
            "limits": httpx.Limits(keepalive_expiry=4),
        }

    def text(self, body: bytes) -> str:
        """A reply's body. A short key, such as `EMPTY`, is a word that a model may well write."""
        text = body.decode(errors="replace")
        return self._redact(text) if len(self.key) >= _SECRET_CHARS else text

    def quote(self, said: object) -> str:
        """What a server or a library said, on one short line."""
        text = storable(self._redact(str(said))) or type(said).__name__
        return " ".join(text[:2000].split())[:400]

    def _watch(self, request: httpx.Request) -> None:
        guard = request.extensions.get("trace")

        def trace(event: str, info: Mapping[str, Any]) -> None:
            if guard:
                guard(event, info)
            self._keep_alive(event, info)

        request.extensions["trace"] = trace

    async def _watch_async(self, request: httpx.Request) -> None:
        guard = request.extensions.get("trace")

        async def trace(event: str, info: Mapping[str, Any]) -> None:
            if guard:
                await guard(event, info)
            self._keep_alive(event, info)

        request.extensions["trace"] = trace

    def _keep_alive(self, event: str, info: Mapping[str, Any]) -> None:
        """vLLM reads each request at once. A user's server may leave one unread in its queue."""
        if event.endswith(".connect_tcp.complete"):
            stream = info["return_value"].get_extra_info("socket")
            keep_alive(stream, while_sending=self.egress is None)

    def _redact(self, text: str) -> str:
        if not self.key:
            return text
        in_json = json.dumps(self.key)[1:-1]
        for spelling in (self.key, in_json, in_json.replace("/", "\\/")):
            text = text.replace(spelling, "[key]")
        return text


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    """The whole body, with the key redacted."""
    content_type: str = ""

    def json(self) -> Any:
        """None if the body is not JSON."""
        return read_json(self.text)


class Connection:
    """What a provider knows as its `Server`. One thread uses it at a time."""

    def __init__(self, endpoint: Endpoint, *, timeout: float, cancel_token: CancelToken) -> None:
        self.url = endpoint.url
        self.retry_after = 0.0
        """The pause that the latest response called for."""
        self.seconds = 0.0
        """How long the requests of the latest `exchange` took, less any wait for weights."""
        self._endpoint = endpoint
        self._timeout = timeout
        self._cancel_token = cancel_token
        self._outcome: Response | Exception | None = None
        # `_cancellable` keeps the time, and httpx's own timers must not run out along with it.
        self._client = httpx.AsyncClient(**endpoint.client_options(timeout + 10, is_async=True))
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._client.aclose())

    def get(self, path: str) -> Response:
        return _ok(self.send("GET", path))

    def post(self, path: str, fields: object) -> Response:
        # Screenshots make this megabytes, which `json` would take many times as long to write.
        return _ok(self.send("POST", path, content=to_json(fields)))

    def send(
        self, method: str, path: str, *, content: bytes = b"", headers: Mapping[str, str] = {}
    ) -> Response:
        """Raises `httpx.RequestError`, `OSError`, `AddressRefused`, `Unparseable` or `Revoked`."""
        own = {*_OWN_HEADERS, self._endpoint.key_header.lower()}
        sent = {"content-type": "application/json"} if content else {}
        sent |= {name.lower(): value for name, value in headers.items() if name.lower() not in own}
        url = f"{self.url}/{path.removeprefix('/')}"
        try:
            self._cancel_token.meter.admit()
            request = self._client.build_request(method, url, content=content, headers=sent)
            self._outcome = response = self._runner.run(self._cancellable(request))
        except Exception as error:
            self._outcome = error
            raise
        return response

    def quote(self, said: object) -> str:
        return self._endpoint.quote(said)

    @contextmanager
    def exchange(self) -> Iterator[None]:
        """Runs a provider's method, and replaces its errors with what happened on the connection.

        An SDK wraps each error in one of its own, and a provider may fail on a body that it did not
        expect. Neither may hide a cancellation, an outage or the server's status.
        """
        self.retry_after = self.seconds = 0
        try:
            yield
        except Exception as error:
            if isinstance(self._outcome, Exception):
                raise self._outcome from None
            if self._outcome is None or isinstance(error, ApiError | DeskfarmError):
                raise
            status, text = self._outcome.status, self._outcome.text
            if status != 200:
                raise ApiError.from_body(status, text) from None
            # The body may be a good reply, whose words must not be mistaken for an error's.
            raise ApiError(status, f"{text[:200]} ({type(error).__name__}: {error})") from None
        finally:
            self._outcome = None

    async def _cancellable(self, request: httpx.Request) -> Response:
        loop = asyncio.get_running_loop()
        task = loop.create_task(self._receive(request))

        def interrupt() -> None:
            # The attempt may have closed its loop by now.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)

        try:
            with self._cancel_token.interrupting(interrupt):
                return await asyncio.wait_for(task, self._timeout)
        except asyncio.CancelledError:
            self._cancel_token.check()
            raise
        finally:
            task.cancel()

    async def _receive(self, request: httpx.Request) -> Response:
        started, body = time.monotonic(), bytearray()
        reply = await self._client.send(request, stream=True)
        try:
            async for chunk in reply.aiter_bytes():
                body += chunk
                if len(body) > limits.REPLY_BYTES:
                    raise Unparseable(f"the reply is over {limits.REPLY_BYTES // limits.MIB} MiB")
        finally:
            await reply.aclose()
        del reply.stream  # It refers back, which keeps the request until the collector comes.
        if _is_cut(reply, body):
            raise httpx.RemoteProtocolError("the connection ended in the middle of the reply")
        self.seconds += max(0, time.monotonic() - started - _number(reply, WAITED_HEADER) / 1000)
        self.retry_after = _number(reply, "Retry-After")
        return Response(
            status=reply.status_code,
            text=self._endpoint.text(bytes(body)),
            content_type=reply.headers.get("Content-Type", ""),
        )


def _ok(response: Response) -> Response:
    if response.status != 200:
        raise ApiError.from_body(response.status, response.text)
    return response


def _is_cut(reply: httpx.Response, body: bytearray) -> bool:
    """Where a reply ends with its connection, only its JSON can show that some is missing."""
    is_framed = "Content-Length" in reply.headers or "Transfer-Encoding" in reply.headers
    if is_framed or reply.status_code != 200 or bytes(body.lstrip()[:1]) not in (b"", b"{"):
        return False
    try:
        json.loads(body.decode(errors="replace"))
    except (ValueError, RecursionError):
        return True
    return False


def _number(reply: httpx.Response, header: str) -> float:
    text = reply.headers.get(header, "")
    return float(text) if text.isascii() and text.isdigit() else 0
