"""Assembles the HTTP API, and turns the farm's errors into status codes."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from deskfarm.core.errors import BadInput, DeskfarmError, Forbidden, JobStopped, NotFound
from deskfarm.core.model import explain
from deskfarm.protocol.runs import (
    User,
)
from deskfarm.scheduler.api.auth import AuthMiddleware, Caller, check_json, refusal
from deskfarm.scheduler.api.checks import check_routes
from deskfarm.scheduler.api.files import asset_routes, blob_routes, weights_routes
from deskfarm.scheduler.api.jobs import job_routes
from deskfarm.scheduler.api.leased_desktops import leased_desktop_routes
from deskfarm.scheduler.api.machines import machine_routes
from deskfarm.scheduler.api.probes import probe_routes
from deskfarm.scheduler.api.runs import (
    approval_routes,
    run_reading_routes,
    run_writing_routes,
)
from deskfarm.scheduler.api.stopping import StoppingMiddleware
from deskfarm.scheduler.api.viewer import static_routes, viewer_job_routes, viewer_run_routes
from deskfarm.scheduler.doctor.checks import Doctor
from deskfarm.scheduler.services import Services

_STATUS = (
    (NotFound, 404),
    (Forbidden, 403),
    (BadInput, 400),
    (JobStopped, 409),
    (DeskfarmError, 503),
)


def create_api(services: Services) -> FastAPI:
    checks = [Depends(check_json)]
    api = FastAPI(title="deskfarm", docs_url=None, redoc_url=None, dependencies=checks)
    api.include_router(run_reading_routes(services), prefix="/v1/runs")
    api.include_router(run_writing_routes(services), prefix="/v1/runs")
    api.include_router(approval_routes(services), prefix="/v1/asks")
    api.include_router(leased_desktop_routes(services), prefix="/v1/desktops")
    api.include_router(machine_routes(services.machines), prefix="/v1/machines")
    api.include_router(blob_routes(services.store), prefix="/v1/blobs")
    api.include_router(weights_routes(services.publishing), prefix="/v1/weights")
    api.include_router(probe_routes(services), prefix="/v1/probes")
    api.include_router(check_routes(Doctor(services)), prefix="/v1/checks")
    api.include_router(asset_routes(services.store), prefix="/v1/assets")
    api.include_router(job_routes(services), prefix="/v1")
    api.include_router(viewer_run_routes(services), prefix="/v1/browse")
    api.include_router(viewer_job_routes(services), prefix="/v1/jobs")
    api.include_router(static_routes())
    api.add_middleware(AuthMiddleware, users=services.users, job_tokens=services.job_tokens)
    api.add_middleware(StoppingMiddleware)

    @api.get("/healthz", status_code=204)
    async def health() -> None:
        """Answer while the scheduler is up, with no token needed."""

    @api.get("/v1/me")
    async def me(user: Caller) -> User:
        """Describe the user whom the token stands for."""
        return user

    @api.exception_handler(DeskfarmError)
    async def refuse(_: Request, error: DeskfarmError) -> Response:
        return refusal(next(code for kind, code in _STATUS if isinstance(error, kind)), str(error))

    @api.exception_handler(RequestValidationError)
    async def refuse_malformed(_: Request, error: RequestValidationError) -> Response:
        return refusal(400, explain(error))

    return api
