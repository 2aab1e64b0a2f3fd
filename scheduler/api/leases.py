"""The routes of leased desktops. Each is its owner's alone, and safe to repeat."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Response

from deskfarm.core.names import EpisodeId, Name
from deskfarm.protocol.leases import DesktopRequest, DesktopState, StepRequest
from deskfarm.protocol.runs import Receipt
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.leasing import Leasing
from deskfarm.scheduler.services import Services

T = TypeVar("T")

Wait = Annotated[float, Query(ge=0, le=20)]

_WAITERS = 4096


def leasing_routes(services: Services) -> APIRouter:
    router, leasing, waiters = APIRouter(), Leasing(services), CapacityLimiter(_WAITERS)

    async def waiting(call: Callable[..., T], *args: Any) -> T:
        """Each desktop keeps a request waiting, which would use up the API's few threads."""
        return await to_thread.run_sync(call, *args, limiter=waiters)

    @router.post("")
    def lease(request: DesktopRequest, user: Caller) -> Receipt:
        return leasing.lease(request, user)

    @router.get("/{name}/{episode}")
    async def read_state(
        name: Name, episode: EpisodeId, user: Caller, wait: Wait = 0
    ) -> DesktopState:
        """Waits up to `wait` seconds for it to be ready or ended. Asking keeps the lease."""
        return await waiting(leasing.state, name, episode, user, wait)

    @router.post("/{name}/{episode}/steps")
    async def take_step(
        name: Name, episode: EpisodeId, move: StepRequest, user: Caller, wait: Wait = 0
    ) -> DesktopState:
        await waiting(leasing.send, name, episode, move, user)
        return await waiting(leasing.state, name, episode, user, wait)

    @router.get("/{name}/{episode}/screen")
    async def read_screen(name: Name, episode: EpisodeId, user: Caller) -> Response:
        """A PNG that is part of no step, or 204 unless the desktop is ready."""
        png = await waiting(leasing.screen, name, episode, user)
        headers = {"Cache-Control": "no-store"}
        return Response(png, 200 if png else 204, headers, "image/png")

    @router.delete("/{name}/{episode}", status_code=204)
    def give_back(name: Name, episode: EpisodeId, user: Caller) -> None:
        """Its episode is cancelled, unless it has ended."""
        leasing.give_back(name, episode, user)

    return router
