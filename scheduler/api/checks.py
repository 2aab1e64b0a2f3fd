"""The routes of `deskfarm doctor`."""

from fastapi import APIRouter, Request

from deskfarm.core.names import Name
from deskfarm.protocol.checks import Check
from deskfarm.scheduler.doctor.checks import Doctor


def check_routes(doctor: Doctor) -> APIRouter:
    router = APIRouter()

    @router.post("")
    def check_farm(image: Name | None = None) -> list[Check]:
        """Check each part of the farm, or only those that an episode on a desktop's `image` needs.

        On a cluster this starts short-lived pods. Ask again while a check is `pending`.
        """
        return doctor.checks(image)

    @router.post("/upload")
    async def measure_upload(request: Request) -> int:
        """Count the bytes of the body and drop them, which shows what a proxy lets through."""
        return sum([len(part) async for part in request.stream()])

    return router
