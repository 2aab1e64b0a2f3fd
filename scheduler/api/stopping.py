"""Tells a client to ask again when a scheduler stops in the middle of its request."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deskfarm.scheduler.api.auth import refusal


class StoppingMiddleware:
    """uvicorn cancels a request that outlasts its shutdown, and by itself would answer 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_answered = False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            await self._app(scope, receive, answer)
        except asyncio.CancelledError:
            if has_answered or scope["type"] != "http":
                raise
            await refusal(503, "the scheduler is stopping: ask again")(scope, receive, send)
