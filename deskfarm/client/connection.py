"""HTTP requests to a scheduler, retried through a dropped connection or an outage."""

import asyncio
import ipaddress
import math
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
from pydantic import TypeAdapter
from tenacity import AsyncRetrying, Retrying, retry_if_exception_type, wait_exponential

from deskfarm.client.direct_uploads import DirectUploads
from deskfarm.core import limits
from deskfarm.core.errors import (
    BadInput,
    FarmFault,
    Forbidden,
    JobStopped,
    NotFound,
    Outage,
    Unreachable,
)
from deskfarm.local.stack import Stack
from deskfarm.protocol.runs import VERSION_HEADER
from deskfarm.runtime.keepalive import keep_alive

T = TypeVar("T")

RETRY_SECONDS = 300
CLOSED = "the farm has been closed, as at the end of its `with` block"
REPLY_SECONDS = 300
_TIMEOUT = httpx.Timeout(REPLY_SECONDS, connect=10)
_ERRORS_BY_STATUS = {403: Forbidden, 404: NotFound, 409: JobStopped}
_IN_TURN_SECONDS = 1800
"""How long uploads go one at a time after a proxy has cut one off."""


@dataclass(frozen=True)
class Endpoint:
    """Where a scheduler listens: at a URL, or on this machine at a unix socket."""

    token: str = field(repr=False)
    url: str | None = None
    socket: Path | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The arguments for a client of httpx. No proxy is used for this machine."""
        is_remote = self.url is not None and not _is_loopback(httpx.URL(self.url).host)
        return {"base_url": self.url or "http://local", "timeout": _TIMEOUT, "trust_env": is_remote}


class Connection:
    def __init__(self, endpoint: Endpoint, http: httpx.Client, check: Callable[[], None]) -> None:
        """`check` raises if the scheduler is gone for good."""
        self.endpoint = endpoint
        self.direct_uploads = DirectUploads(endpoint.url)
        self._http = http
        self._http.headers["Authorization"] = f"Bearer {endpoint.token}"
        self._check = check
        self._has_answered = False
        self._retries_end = math.inf
        self._in_turn_until = 0.0
        self._uplink = threading.Lock()

    @classmethod
    def to_stack(cls, stack: Stack) -> Self:
        endpoint = Endpoint(stack.token, socket=stack.folder / "api.sock")
        transport = httpx.HTTPTransport(uds=str(endpoint.socket), verify=False)
        http = httpx.Client(transport=transport, **endpoint.options)
        return cls(endpoint, http, stack.check)

    @classmethod
    def to_url(cls, url: str, token: str) -> Self:
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise BadInput(f"DESKFARM_URL={url}: {error}") from error
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise BadInput(f"DESKFARM_URL={url} must start with http:// or https://")
        token = token.strip()
        if not token or not token.isascii() or not token.isprintable():
            raise BadInput("DESKFARM_URL is set, so DESKFARM_TOKEN must hold the farm's token")
        endpoint = Endpoint(token, url=url.rstrip("/"))
        return cls(endpoint, httpx.Client(**endpoint.options), check=lambda: None)

    def call(self, reply: type[T], method: str, path: str, **request: Any) -> T:
        """Send a request, and parse its JSON reply as the type `reply`."""
        return _parse(reply, self.send(method, path, **request))

    def send(self, method: str, path: str, **request: Any) -> bytes:
        """Send a request, and return the body of its reply."""
        return Retrying(**self.retries())(self._send_once, method, path, request)

    def stop_retrying_in(self, seconds: float) -> None:
        self._retries_end = min(self._retries_end, time.monotonic() + seconds)

    def close(self) -> None:
        self._http.close()
        self.direct_uploads.close()

    def _send_once(self, method: str, path: str, request: dict[str, Any]) -> bytes:
        if self._http.is_closed:
            raise BadInput(CLOSED)
        # Uploads that share a slow link are all cut off, where each alone would be in time.
        goes_alone = time.monotonic() < self._in_turn_until and "content" in request
        with self._uplink if goes_alone else nullcontext(), self.reaching():
            reply = self._http.request(
                method, f"/v1{path}", extensions={"trace": _trace}, **request
            )
        if _is_cut_off(reply):
            self._in_turn_until = time.monotonic() + _IN_TURN_SECONDS
        return self.body_of(reply)

    # `AsyncConnection` shares these.

    def retries(self) -> dict[str, Any]:
        """The arguments for tenacity.

        Every route is safe to repeat. A farm that has never answered is not retried, so that a
        wrong URL fails at once.
        """
        deadline = time.monotonic() + (RETRY_SECONDS if self._has_answered else 0)
        return {
            "retry": retry_if_exception_type(Outage),
            "stop": lambda _: time.monotonic() >= min(deadline, self._retries_end),
            "wait": wait_exponential(0.1, max=3),
            "before_sleep": lambda _: self._check(),
            "reraise": True,
        }

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Turn a failure of the network in the block into an error of ours."""
        try:
            yield
        except httpx.TransportError as error:
            self._check()
            problem = f"the scheduler at {self._http.base_url} cannot be reached: {error}"
            if self._has_answered:
                raise Outage(problem) from error
            raise Unreachable(f"DESKFARM_URL: {problem}") from error

    def body_of(self, reply: httpx.Response) -> bytes:
        """Raises the error that the reply stands for, if it is no success."""
        # httpx's stream points back at its reply, which would keep both bodies until a collection.
        reply.stream = httpx.ByteStream(b"")
        if VERSION_HEADER not in reply.headers:
            _raise_for_proxy(reply, has_answered=self._has_answered)
        if reply.status_code in (502, 503, 504):
            raise Outage(_detail(reply))
        if reply.is_server_error:
            raise FarmFault(f"{_detail(reply)}: see its log")
        if VERSION_HEADER not in reply.headers:
            raise BadInput(
                f"DESKFARM_URL: {self._http.base_url} answered {reply.status_code}, "
                "and is not a deskfarm scheduler"
            )
        self._has_answered = True
        if reply.is_success:
            return reply.content
        raise _ERRORS_BY_STATUS.get(reply.status_code, BadInput)(_detail(reply))


class AsyncConnection:
    """The scheduler of a `Connection`, for asyncio, with the same retries and errors."""

    def __init__(self, connection: Connection, sockets: int) -> None:
        self._shared, self._is_closed = connection, False
        # httpx's own pool spends time on every socket at each request, which with many requests
        # is most of the client's CPU. So each socket has a client, and requests queue for those.
        tls = httpx.create_ssl_context()
        self._clients = [_async_client(connection.endpoint, tls) for _ in range(sockets)]
        self._idle = list(self._clients)
        self._turns = asyncio.Semaphore(sockets)

    async def call(self, reply: type[T], method: str, path: str, **request: Any) -> T:
        return _parse(reply, await self.send(method, path, **request))

    async def send(self, method: str, path: str, **request: Any) -> bytes:
        return await AsyncRetrying(**self._shared.retries())(self._send_once, method, path, request)

    async def close(self) -> None:
        self._is_closed = True
        for client in self._clients:
            await client.aclose()

    async def _send_once(self, method: str, path: str, request: dict[str, Any]) -> bytes:
        async with self._turns:
            if self._is_closed:
                raise BadInput(CLOSED)
            client = self._idle.pop()
            try:
                with self._shared.reaching():
                    reply = await client.request(
                        method, f"/v1{path}", extensions={"trace": _async_trace}, **request
                    )
            finally:
                self._idle.append(client)
        return self._shared.body_of(reply)


def _async_client(endpoint: Endpoint, tls: ssl.SSLContext) -> httpx.AsyncClient:
    uds = str(endpoint.socket) if endpoint.socket else None
    return httpx.AsyncClient(
        transport=httpx.AsyncHTTPTransport(uds=uds, verify=tls) if uds else None,
        verify=tls,
        headers={"Authorization": f"Bearer {endpoint.token}"},
        **endpoint.options,
    )


def _trace(event: str, details: dict[str, Any]) -> None:
    """Or a scheduler whose node is lost would hold a request for all the time there is to retry.

    A transport could set the options too, but httpx then ignores the environment's proxies.
    """
    if event == "connection.connect_tcp.complete":
        keep_alive(details["return_value"].get_extra_info("socket"), while_sending=True)


async def _async_trace(event: str, details: dict[str, Any]) -> None:
    _trace(event, details)


def _parse(reply: type[T], body: bytes) -> T:
    # A newer scheduler may send fields that this client does not know.
    return TypeAdapter(reply).validate_json(body, extra="ignore")


def _raise_for_proxy(reply: httpx.Response, *, has_answered: bool) -> None:
    """For a reply that the scheduler did not write."""
    proxy = f"a proxy in front of the scheduler at {reply.url.host}"
    how = (
        "With the chart's Ingress, put your controller's annotation for that in ingress.annotations"
    )
    if reply.status_code == 413:
        size = _mib_sent(reply)
        raise BadInput(
            f"{proxy} refused a request of {size:.1f} MiB as too large (413): have it pass "
            f"{limits.BUNDLE_BYTES // limits.MIB} MiB (in NGINX, client_max_body_size). {how}"
        )
    if _is_cut_off(reply):
        raise Outage(
            f"{proxy} cut off a slow request ({reply.status_code}): have it allow "
            f"{REPLY_SECONDS} s (in Traefik, the entry point's respondingTimeouts.readTimeout)"
        )
    if reply.status_code in (504, 524):  # The second is Cloudflare's.
        raise Outage(
            f"{proxy} gave up waiting for it ({reply.status_code}): if the scheduler is up, have "
            f"the proxy wait {REPLY_SECONDS} s (in NGINX, proxy_read_timeout). {how}"
        )
    if reply.status_code == 429:
        raise Outage(f"{proxy} limits the rate of requests (429): raise its limit")
    # Traefik drops the route while no scheduler is ready, as during an upgrade.
    if reply.status_code in (502, 503) or (reply.status_code == 404 and has_answered):
        raise Outage(f"{proxy} cannot reach it ({reply.status_code}): see whether it is up")


def _is_cut_off(reply: httpx.Response) -> bool:
    """Traefik stops reading a request after 60 s, and then answers either 499 or 504."""
    return reply.status_code in (408, 499) or (reply.status_code == 504 and _mib_sent(reply) >= 1)


def _mib_sent(reply: httpx.Response) -> float:
    return int(reply.request.headers.get("content-length", 0)) / limits.MIB


def _detail(reply: httpx.Response) -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"the scheduler answered {reply.status_code} {reply.reason_phrase}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
