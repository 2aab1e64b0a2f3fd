"""Checks a request's token and size before any of its body is read."""

from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from deskfarm.core import limits
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.protocol.runs import User
from deskfarm.scheduler.users import JobTokens, Users


class AuthMiddleware:
    """Guards everything under /v1. What lies outside it holds no data."""

    def __init__(self, app: ASGIApp, users: Users, job_tokens: JobTokens) -> None:
        self._app = app
        self._users = users
        self._job_tokens = job_tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_guarded = scope["type"] == "http" and scope["path"].startswith("/v1")
        refusal = await self._refusal(scope) if is_guarded else None
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            scope["user"] = await self._find(token) if scheme.lower() == "bearer" else None
        except DeskfarmError as error:
            return refusal(503, str(error))
        if scope["user"] is None:
            return refusal(401, "the scheduler refused the token: check DESKFARM_TOKEN")
        if "transfer-encoding" in headers:
            return refusal(411, "a request needs a Content-Length")
        if int(headers.get("content-length", 0)) > limits.BUNDLE_BYTES:
            return refusal(413, f"a request may hold {limits.BUNDLE_BYTES // limits.MIB} MiB")
        return None

    async def _find(self, token: str) -> User | None:
        return self._users.find(token) or await run_in_threadpool(self._job_tokens.find, token)


def refusal(status: int, message: str) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": message}, status, challenge)


async def check_json(request: Request) -> None:
    """Python's own parser lets half of a surrogate pair through, which no record can hold."""
    if "json" in request.headers.get("content-type", "").lower() and (body := await request.body()):
        try:
            from_json(body)
        except ValueError as error:
            raise BadInput(f"the request is not valid JSON in UTF-8: {error}") from error


async def _caller(request: Request) -> User:
    user: User = request.scope["user"]
    return user


Caller = Annotated[User, Depends(_caller)]
