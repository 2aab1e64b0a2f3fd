"""The routes of leased desktops. Only a desktop's owner may use them. Each is safe to repeat."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Body, Response

from deskfarm.core.names import EpisodeId, Name
from deskfarm.protocol.leased_desktops import (
    DESKTOPS_PER_HEARTBEAT,
    DesktopGlance,
    DesktopId,
    DesktopRequest,
    DesktopState,
    Query,
    StepRequest,
)
from deskfarm.protocol.runs import Receipt, User
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.api.runs import Wait
from deskfarm.scheduler.leased_desktops import LeasedDesktops
from deskfarm.scheduler.services import Services

T = TypeVar("T")

_THREADS = 4096


def leased_desktop_routes(services: Services) -> APIRouter:
    router, desktops, limiter = APIRouter(), LeasedDesktops(services), CapacityLimiter(_THREADS)

    async def on_own_thread(call: Callable[[], T]) -> T:
        """The API's threads are few. Long polls would use them up, and heartbeats cannot queue."""
        return await to_thread.run_sync(call, limiter=limiter)

    async def look(name: str, episode: str, query: Query, user: User, kind: str) -> Response:
        data = await on_own_thread(partial(desktops.query, name, episode, query, user))
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        return Response(data, 204 if data is None else 200, headers, kind)

    @router.post("")
    def lease(request: DesktopRequest, user: Caller) -> Receipt:
        """Lease a desktop for an uploaded task, as a new episode of the run that the spec names."""
        return desktops.lease(request, user)

    @router.post("/heartbeat")
    async def heartbeat(
        ids: Annotated[list[DesktopId], Body(max_length=DESKTOPS_PER_HEARTBEAT)], user: Caller
    ) -> list[DesktopGlance]:
        """Keep up to 250 desktops from being reclaimed, and read the phase of each."""
        return await on_own_thread(partial(desktops.heartbeat, ids, user))

    @router.get("/{name}/{episode}")
    async def read_state(
        name: Name, episode: EpisodeId, user: Caller, wait: Wait = 0
    ) -> DesktopState:
        """Read a desktop's state, waiting up to `wait` seconds for it to be ready or ended.

        Each such request by its owner keeps the desktop from being reclaimed.
        """
        return await on_own_thread(partial(desktops.state, name, episode, user, wait))

    @router.post("/{name}/{episode}/steps")
    async def take_step(
        name: Name, episode: EpisodeId, request: StepRequest, user: Caller, wait: Wait = 0
    ) -> DesktopState:
        """Take the desktop's next step, which runs once however often the same `id` is sent."""

        def step() -> DesktopState:
            desktops.send(name, episode, request, user)
            return desktops.state(name, episode, user, wait)

        return await on_own_thread(step)

    @router.get("/{name}/{episode}/screen")
    async def read_screen(name: Name, episode: EpisodeId, user: Caller) -> Response:
        """Read the screen as a PNG, outside any step, or 204 if the desktop is not ready."""
        return await look(name, episode, Query(about="screen"), user, "image/png")

    @router.get("/{name}/{episode}/accessibility")
    async def read_accessibility_tree(name: Name, episode: EpisodeId, user: Caller) -> Response:
        """Read the accessibility tree in OSWorld's XML, or 204 if the desktop is not ready."""
        return await look(name, episode, Query(about="accessibility"), user, "text/plain")

    @router.get("/{name}/{episode}/terminal")
    async def read_terminal(name: Name, episode: EpisodeId, user: Caller) -> Response:
        """Read the active terminal's text, or 204 if there is none or the desktop is not ready."""
        return await look(name, episode, Query(about="terminal"), user, "text/plain")

    @router.get("/{name}/{episode}/file")
    async def read_file(name: Name, episode: EpisodeId, path: str, user: Caller) -> Response:
        """Read a file of up to 32 MiB: 404 if there is none, or 204 if the desktop is not ready."""
        query = Query.checked({"about": "file", "path": path})
        return await look(name, episode, query, user, "application/octet-stream")

    @router.get("/{name}/{episode}/state")
    async def save(name: Name, episode: EpisodeId, user: Caller) -> Response:
        """Read the point that the episode has reached, or 204 if the desktop is not ready.

        A lease whose group has this as its `branch` starts from there.
        """
        return await look(name, episode, Query(about="state"), user, "application/json")

    @router.delete("/{name}/{episode}", status_code=204)
    def release(name: Name, episode: EpisodeId, user: Caller) -> None:
        """Give a desktop back, which cancels its episode unless that has ended."""
        desktops.release(name, episode, user)

    return router
