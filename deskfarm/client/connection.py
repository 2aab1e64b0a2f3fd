"""HTTP requests to a scheduler, retried through a dropped connection or an outage."""

import ipaddress
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
from pydantic import TypeAdapter
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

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

T = TypeVar("T")

RETRY_SECONDS = 300
_TIMEOUT = httpx.Timeout(300, connect=10)
_ERRORS_BY_STATUS = {403: Forbidden, 404: NotFound, 409: JobStopped}


@dataclass(frozen=True)
class Endpoint:
    """Where a scheduler listens: at a URL, or on this machine at a unix socket."""

    token: str = field(repr=False)
    url: str | None = None
    socket: Path | None = None


class Connection:
    def __init__(self, endpoint: Endpoint, http: httpx.Client, check: Callable[[], None]) -> None:
        """`check` raises if the scheduler is gone for good."""
        self.endpoint = endpoint
        self._http = http
        self._http.headers["Authorization"] = f"Bearer {endpoint.token}"
        self._check = check
        self._has_answered = False

    @classmethod
    def to_stack(cls, stack: Stack) -> Self:
        endpoint = Endpoint(stack.token, socket=stack.folder / "api.sock")
        transport = httpx.HTTPTransport(uds=str(endpoint.socket), verify=False)
        http = httpx.Client(base_url="http://local", transport=transport, timeout=_TIMEOUT)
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
        http = httpx.Client(base_url=url, timeout=_TIMEOUT, trust_env=not _is_loopback(parsed.host))
        return cls(Endpoint(token, url=url.rstrip("/")), http, check=lambda: None)

    def call(self, reply: type[T], method: str, path: str, **request: Any) -> T:
        """Send a request, and parse its JSON reply as the type `reply`."""
        # A newer scheduler may send fields that this client does not know.
        return TypeAdapter(reply).validate_json(self.send(method, path, **request), extra="ignore")

    def send(self, method: str, path: str, **request: Any) -> bytes:
        """Send a request, and return the body of its reply.

        Every route is safe to repeat. A farm that has never answered is not retried, so that a
        wrong URL fails at once.
        """
        retrying = Retrying(
            retry=retry_if_exception_type(Outage),
            stop=stop_after_delay(RETRY_SECONDS if self._has_answered else 0),
            wait=wait_exponential(0.1, max=3),
            before_sleep=lambda _: self._check(),
            reraise=True,
        )
        return retrying(self._send_once, method, path, request)

    def close(self) -> None:
        self._http.close()

    def _send_once(self, method: str, path: str, request: dict[str, Any]) -> bytes:
        try:
            reply = self._http.request(method, f"/v1{path}", **request)
        except httpx.TransportError as error:
            self._check()
            problem = f"the scheduler at {self._http.base_url} cannot be reached: {error}"
            if self._has_answered:
                raise Outage(problem) from error
            raise Unreachable(f"DESKFARM_URL: {problem}") from error
        # httpx's stream points back at its reply, which would keep both bodies until a collection.
        reply.stream = httpx.ByteStream(b"")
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
