"""Stands in front of one vLLM, and lets a call through once the weights that it names are loaded.

vLLM's routes for changing weights are not passed on: they would let any caller change the model.
"""

import asyncio
import secrets
import socket
import threading
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import httpx
import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from deskfarm.core.errors import DeskfarmError, Outage
from deskfarm.core.weights import Ref
from deskfarm.inference.connection import WAITED_HEADER
from deskfarm.inference.loose_json import read_json
from deskfarm.inference.weights.engine import Engine
from deskfarm.inference.weights.loader import Loader
from deskfarm.store.weights import Catalog


def create_proxy(vllm: str | Path, catalog: Catalog, folder: Path, key: str | None) -> FastAPI:
    """`folder` takes copies of the weights, and vLLM must see it under the same path."""
    engine = Engine(vllm, key)
    loader = Loader(engine, catalog, folder)

    async def check_key(authorization: Annotated[str, Header()] = "") -> None:
        if key and not secrets.compare_digest(authorization.encode(), f"Bearer {key}".encode()):
            raise HTTPException(401)

    app, api = FastAPI(openapi_url=None), APIRouter(dependencies=[Depends(check_key)])

    @app.get("/health")
    @app.get("/metrics")
    @api.get("/v1/models")
    async def pass_on(request: Request) -> Response:
        return _as_it_came(await engine.http.get(request.url.path, timeout=30))

    @api.put("/v1/weights/{model}", status_code=204)
    async def try_loading(model: str) -> None:
        if ref := _published(model):
            async with loader.holding(ref):
                pass

    @api.get("/v1/weights/{model}", status_code=204)
    async def check_weights(model: str) -> None:
        if ref := _published(model):
            await loader.check(ref)

    @api.post("/v1/chat/completions")
    async def complete(request: Request) -> Response:
        received, fields = (
            time.monotonic(),
            read_json((await request.body()).decode(errors="replace")),
        )
        if not isinstance(fields, dict) or fields.get("stream"):
            raise HTTPException(400, "send a JSON object, and ask for no stream")
        ref = _published(str(fields.get("model")))
        async with loader.holding(ref) as name:
            waited = time.monotonic() - received
            call = engine.http.post(
                request.url.path, json=fields | ({"model": name} if ref else {})
            )
            reply = await _unless_abandoned(call, request)
        if reply is None:
            return Response(status_code=499)
        # vLLM knows full weights only by the name of the model that they replaced.
        is_misnamed = reply.is_success and ref and name != str(ref)
        response = (
            JSONResponse(reply.json() | {"model": str(ref)}) if is_misnamed else _as_it_came(reply)
        )
        response.headers[WAITED_HEADER] = str(int(1000 * waited))
        return response

    @app.exception_handler(DeskfarmError)
    async def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": f"the weights cannot be loaded: {error}"}, 409)

    @app.exception_handler(Outage)
    @app.exception_handler(httpx.RequestError)
    async def report_outage(_: Request, error: Exception) -> Response:
        cause = error if isinstance(error, Outage) else f"vLLM does not answer: {error!r}"
        return JSONResponse({"detail": str(cause)}, 503)

    app.include_router(api)
    return app


def server_of(proxy: FastAPI, *, drain_seconds: int | None = None) -> uvicorn.Server:
    config = uvicorn.Config(
        proxy, log_config=None, access_log=False, timeout_graceful_shutdown=drain_seconds
    )
    return uvicorn.Server(config)


@contextmanager
def proxying(proxy: FastAPI, listener: socket.socket) -> Iterator[None]:
    """Answer on `listener`, from a thread, until the block ends."""
    server = server_of(proxy, drain_seconds=1)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(timeout=10)


def _published(model: str) -> Ref | None:
    """None for any other model, which is vLLM's to know or refuse."""
    with suppress(ValueError):
        if (ref := Ref.parse(model)).version:
            return ref
    return None


def _as_it_came(reply: httpx.Response) -> Response:
    return Response(reply.content, reply.status_code, media_type=reply.headers.get("Content-Type"))


async def _unless_abandoned(
    call: Awaitable[httpx.Response], request: Request
) -> httpx.Response | None:
    """Hanging up in turn tells vLLM to stop generating."""
    reply, hang_up = asyncio.ensure_future(call), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([reply, hang_up], return_when=asyncio.FIRST_COMPLETED)
        return reply.result() if reply.done() else None
    finally:
        reply.cancel()
        hang_up.cancel()
