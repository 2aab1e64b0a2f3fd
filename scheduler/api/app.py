"""The scheduler's HTTP API. Any user may read every run, and change only their own."""

import secrets
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError

from deskfarm.core.errors import BadInput, DeskfarmError, Forbidden, JobStopped, NotFound
from deskfarm.core.model import Digest, digest_of, explain
from deskfarm.core.names import EpisodeId, Name
from deskfarm.core.permissions import Decision
from deskfarm.core.records import Attempt, Episode, Group
from deskfarm.protocol.runs import (
    Answer,
    Ask,
    Deletion,
    Page,
    Progress,
    Receipt,
    RunInfo,
    Submission,
    User,
)
from deskfarm.scheduler.api.assets import asset_routes
from deskfarm.scheduler.api.auth import AuthMiddleware, Caller, check_json, refusal
from deskfarm.scheduler.api.leases import leasing_routes
from deskfarm.scheduler.jobs.routes import job_routes
from deskfarm.scheduler.machines import machine_routes
from deskfarm.scheduler.publishing import publishing_routes
from deskfarm.scheduler.services import Services
from deskfarm.scheduler.viewer import static_files
from deskfarm.scheduler.viewer.jobs import browsing_jobs
from deskfarm.scheduler.viewer.routes import browsing
from deskfarm.store.blobs import Blobs

Cursor = Annotated[str, Query(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")]

_UPLOAD_SECONDS = 600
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
    api.include_router(_reading(services), prefix="/v1/runs")
    api.include_router(_changing(services), prefix="/v1/runs")
    api.include_router(_approving(services), prefix="/v1/asks")
    api.include_router(leasing_routes(services), prefix="/v1/desktops")
    api.include_router(machine_routes(services.machines), prefix="/v1/machines")
    api.include_router(_blobs(services), prefix="/v1/blobs")
    api.include_router(publishing_routes(services.publishing), prefix="/v1/weights")
    api.include_router(asset_routes(services.store), prefix="/v1/assets")
    api.include_router(job_routes(services), prefix="/v1")
    api.include_router(browsing(services), prefix="/v1/browse")
    api.include_router(browsing_jobs(services), prefix="/v1/jobs")
    api.include_router(static_files())
    api.add_middleware(AuthMiddleware, users=services.users, job_tokens=services.job_tokens)

    @api.get("/healthz", status_code=204)
    async def health() -> None:
        """Answers while the scheduler is up."""

    @api.get("/v1/me")
    async def me(user: Caller) -> User:
        return user

    @api.exception_handler(DeskfarmError)
    async def refuse(_: Request, error: DeskfarmError) -> Response:
        return refusal(next(code for kind, code in _STATUS if isinstance(error, kind)), str(error))

    @api.exception_handler(RequestValidationError)
    async def refuse_malformed(_: Request, error: RequestValidationError) -> Response:
        return refusal(400, explain(error))

    return api


def _reading(services: Services) -> APIRouter:
    router, runs = APIRouter(), services.runs

    @router.get("")
    def list_runs() -> list[RunInfo]:
        return runs.all()

    @router.get("/{name}")
    def describe(name: Name) -> RunInfo:
        return runs.info(name)

    @router.get("/{name}/feed")
    def feed(
        name: Name, after: Cursor = "0-0", wait: Annotated[float, Query(ge=0, le=20)] = 0
    ) -> Page:
        return runs.page(name, after, wait)

    @router.get("/{name}/groups")
    def read_groups(name: Name) -> list[Group]:
        return runs.archive.groups(runs.archive.record(name))

    @router.get("/{name}/groups/{key}")
    def read_group(name: Name, key: Name) -> Group:
        return runs.group(name, key)

    @router.get("/{name}/episodes/{episode}")
    def read_episode(name: Name, episode: EpisodeId) -> Episode:
        return runs.episode(name, episode)

    @router.get("/{name}/episodes/{episode}/attempts")
    def read_attempts(name: Name, episode: EpisodeId) -> list[Attempt]:
        """Oldest first. One that is under way shows from a second after the first request."""
        runs.progress(name)
        live, ended = services.watching.watch(name, episode), runs.archive.attempts(name, episode)
        return [*ended, live] if live and all(live.id != a.id for a in ended) else ended

    return router


def _changing(services: Services) -> APIRouter:
    router, runs, submissions = APIRouter(), services.runs, services.submissions

    @router.post("")
    def submit(submission: Submission, user: Caller, dry_run: bool = False) -> Receipt:
        return (submissions.plan if dry_run else submissions.submit)(submission, user)

    @router.post("/{name}/groups")
    def add_groups(name: Name, groups: list[Group], user: Caller) -> list[str]:
        """Returns warnings of the tasks that need what the run lacks."""
        return submissions.add(name, groups, user)

    @router.delete("/{name}/groups/{key}/trajectories", status_code=204)
    def discard(name: Name, key: Name, user: Caller) -> None:
        runs.owned(name, user)
        services.janitor.discard(name, runs.group(name, key))

    @router.post("/{name}/episodes/{episode}/retry")
    def retry(name: Name, episode: EpisodeId, user: Caller) -> bool:
        runs.owned(name, user)
        return runs.retry(name, episode)

    @router.post("/{name}/close", status_code=204)
    def close(name: Name, user: Caller) -> None:
        submissions.close(name, user)

    @router.post("/{name}/cancel")
    def cancel(name: Name, user: Caller) -> Progress:
        runs.owned(name, user)
        return runs.cancel(name, by=user.name)

    @router.delete("/{name}")
    def delete(name: Name, user: Caller) -> Deletion:
        services.jobs.check_unneeded(runs.owned(name, user))
        if not runs.progress(name).finished:
            raise BadInput(f"the run {name} is still running: `deskfarm cancel {name}` first")
        runs.cancel(name, by=user.name)
        services.janitor.delete(name)
        return Deletion(freed=services.janitor.sweep())

    return router


def _approving(services: Services) -> APIRouter:
    router, watching = APIRouter(), services.watching

    @router.get("")
    def list_asks(run: Name | None = None) -> list[Ask]:
        return watching.asks(run)

    @router.post("/{ask_id}")
    def decide(ask_id: Name, answer: Answer, user: Caller) -> Decision:
        if ask := next((ask for ask in watching.asks() if ask.id == ask_id), None):
            services.runs.owned(ask.run, user)
            decision = Decision(
                verdict="approved" if answer.approve else "rejected",
                by=user.name,
                at=datetime.now(UTC),
                note=answer.note,
            )
            if watching.decide(ask, decision) == decision:
                return decision
        raise NotFound(f"no action waits under {ask_id}: it may have been decided, or timed out")

    return router


def _blobs(services: Services) -> APIRouter:
    router, store = APIRouter(), services.store

    @router.post("/missing")
    def missing(digests: list[Digest]) -> list[Digest]:
        """The client will not send those that are here, so they are kept for its submission."""
        services.pins.pin(secrets.token_hex(8), digests, _UPLOAD_SECONDS)
        return [digest for digest in digests if not Blobs(store).has(digest)]

    @router.put("/{digest}", status_code=204)
    async def upload(digest: Digest, request: Request) -> None:
        data = await request.body()
        if await run_in_threadpool(digest_of, data) != digest:
            raise BadInput(f"the upload's SHA-256 is not {digest}: did the file change meanwhile?")
        await run_in_threadpool(Blobs(store).upload, data)

    @router.get("/{digest}")
    def download(digest: Digest) -> Response:
        data = Blobs(store).get(digest)
        kind = "image/png" if data.startswith(b"\x89PNG") else "application/octet-stream"
        headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, max-age=86400"}
        return Response(data, media_type=kind, headers=headers)

    return router
