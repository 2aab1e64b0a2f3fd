"""vLLM's routes for changing what it serves.

Adapters need `VLLM_ALLOW_RUNTIME_LORA_UPDATING`, and full weights `VLLM_SERVER_DEV_MODE`.
"""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from deskfarm.core.errors import BadInput, Outage
from deskfarm.inference.api_errors import is_engine_dead, read_error_message

ORIGINAL = "default"
"""What vLLM calls the weights that it started with."""

_CHANGING = "changing"
_SECONDS = 3600
_HEALTH_SECONDS = 2


@dataclass(frozen=True)
class Listing:
    model: str
    source: str
    """The folder or Hub id that the server started from."""
    adapters: list[str]


class Engine:
    """Its calls raise `httpx.RequestError` or `Outage` if vLLM is away, and else `BadInput`."""

    def __init__(self, address: str | Path, key: str | None = None) -> None:
        """`address` is a URL or a unix socket."""
        is_socket = isinstance(address, Path)
        self.http = httpx.AsyncClient(
            base_url="http://vllm" if is_socket else str(address).removesuffix("/v1"),
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(_SECONDS, connect=10),
            transport=httpx.AsyncHTTPTransport(
                uds=str(address) if is_socket else None,
                # A connection on this machine costs nothing, and a kept one may have gone stale.
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            ),
        )

    async def listing(self) -> Listing:
        cards = _accepted(await self.http.get("/v1/models")).json()["data"]
        adapters = [card["id"] for card in cards if card["parent"]]
        return Listing(cards[0]["id"], cards[0]["root"], adapters)

    async def load_adapter(self, name: str, folder: Path) -> None:
        await self._post("/v1/load_lora_adapter", lora_name=name, lora_path=str(folder))

    async def unload_adapter(self, name: str) -> None:
        if name in (await self.listing()).adapters:
            await self._post("/v1/unload_lora_adapter", lora_name=name)

    async def resident(self) -> str:
        """The label of the full weights that it holds. A restart sets it back, with the weights."""
        reply = await self._while_alive(self.http.get("/weight_info"))
        if reply.status_code == 404:
            return ORIGINAL
        return str(_accepted(reply).json()["weight_version"])

    async def reload(self, label: str, source: str) -> None:
        """The label comes off first and goes on last, so half a reload passes for no version."""
        await self._post("/update_weight_version", new_version=_CHANGING)
        await self._post("/pause?mode=abort")
        await self._post(
            "/collective_rpc", method="reload_weights", kwargs={"weights_path": source}
        )
        # The caches are keyed by tokens and pixels, whichever weights filled them.
        await self._post("/reset_encoder_cache")
        if not (await self._post("/reset_prefix_cache")).json()["success"]:
            raise Outage("vLLM could not empty its prefix cache")
        await self._post("/resume")
        await self._post("/update_weight_version", new_version=label)

    async def _post(self, route: str, **fields: Any) -> httpx.Response:
        return _accepted(await self._while_alive(self.http.post(route, json=fields)))

    async def _while_alive(self, call: Awaitable[httpx.Response]) -> httpx.Response:
        """If its engine dies under such a call, vLLM stops listening, and never answers it."""
        reply = asyncio.ensure_future(call)
        try:
            while not (await asyncio.wait([reply], timeout=_HEALTH_SECONDS))[0]:
                _accepted(await self.http.get("/health"))
            return reply.result()
        finally:
            reply.cancel()


def _accepted(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    route, message = reply.url.path, read_error_message(reply.text)
    if reply.status_code == 503 or is_engine_dead(message):
        raise Outage(f"vLLM answered {reply.status_code} to {route}: {message}")
    if reply.status_code == 404 and message == "Not Found":
        raise BadInput(f"vLLM has no route {route}: it was not started to take such weights")
    raise BadInput(f"vLLM answered {reply.status_code} to {route}: {message}")
