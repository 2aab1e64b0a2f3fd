"""One attempt's HTTP connection, on which a request can be ended at any moment.

A blocking read cannot be interrupted, so the attempt's own thread runs an event loop for the length
of each request. Ending a request closes its connection, which tells the server to stop generating.
"""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass

import httpx
from pydantic_core import to_json

from deskfarm.core import limits
from deskfarm.core.errors import PolicyFailed, Unparseable
from deskfarm.inference.endpoint import Endpoint
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import AddressRefused

WAITED_HEADER = "Deskfarm-Waited-Ms"

_JSON = {"Content-Type": "application/json"}


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    retry_after: float = 0
    waited: float = 0
    """Seconds that the request waited for its weights to be loaded."""


class Transport:
    def __init__(self, endpoint: Endpoint, timeout: float, cancel_token: CancelToken) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._cancel_token = cancel_token
        # `_watched` keeps the time, and httpx's own timers must not run out along with it.
        self._client = httpx.AsyncClient(**endpoint.client_options(timeout + 10, is_async=True))
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def post(self, route: str, payload: object) -> Response:
        """Raises `httpx.RequestError`, `TimeoutError`, `PolicyFailed` or `Revoked`."""
        try:
            return self._runner.run(self._watched(route, payload))
        except AddressRefused as error:
            raise PolicyFailed(f"{self._endpoint.url} is refused: {error}") from None

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._client.aclose())

    async def _watched(self, route: str, payload: object) -> Response:
        loop = asyncio.get_running_loop()
        request = loop.create_task(self._post(route, payload))

        def interrupt() -> None:
            # The attempt may have closed its loop by now.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(request.cancel)

        try:
            with self._cancel_token.interrupting(interrupt):
                return await asyncio.wait_for(request, self._timeout)
        except asyncio.CancelledError:
            self._cancel_token.check()
            raise
        finally:
            request.cancel()

    async def _post(self, route: str, payload: object) -> Response:
        # Screenshots make this megabytes, which `json` would take many times as long to write.
        sent, url = to_json(payload), self._endpoint.url + route
        async with self._client.stream("POST", url, content=sent, headers=_JSON) as reply:
            body = bytearray()
            async for chunk in reply.aiter_bytes():
                body += chunk
                if len(body) > limits.REPLY_BYTES:
                    raise Unparseable(f"the reply is over {limits.REPLY_BYTES // limits.MIB} MiB")
        del reply.stream  # It refers back, which keeps the request until the collector comes.
        if _is_cut(reply, body):
            raise httpx.RemoteProtocolError("the connection ended in the middle of the reply")
        delay, waited = _count(reply, "Retry-After"), _count(reply, WAITED_HEADER) / 1000
        return Response(reply.status_code, self._endpoint.text(bytes(body)), delay, waited)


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


def _count(reply: httpx.Response, header: str) -> float:
    text = reply.headers.get(header, "")
    return float(text) if text.isascii() and text.isdigit() else 0
