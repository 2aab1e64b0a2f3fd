"""The routes of jobs. Any user reads, the owner cancels and deletes, and only the holder writes."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.folders import Manifest
from deskfarm.core.jobs import (
    HOLDER_HEADER,
    Closing,
    Curves,
    JobInfo,
    JobPath,
    Launch,
    Line,
    Opening,
    Point,
    StoreRoom,
)
from deskfarm.core.names import Name
from deskfarm.core.weights import Ref
from deskfarm.protocol.folders import FolderSource, SavedFolder
from deskfarm.protocol.runs import Deletion
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.api.files import binary_response, folder_routes
from deskfarm.scheduler.jobs.lifecycle import Jobs
from deskfarm.scheduler.services import Services
from deskfarm.store.folders import StoredFolder
from deskfarm.store.jobs import StoredJob
from deskfarm.store.room import free_bytes

HolderId = Annotated[Name, Header(alias=HOLDER_HEADER)]


def job_routes(services: Services) -> APIRouter:
    router = APIRouter()
    router.include_router(_lifecycle_routes(services), prefix="/jobs")
    router.include_router(_history_routes(services.jobs), prefix="/jobs/{name}")
    router.include_router(_file_routes(services), prefix="/jobs/{name}")

    @router.get("/store")
    def describe_store() -> StoreRoom:
        """Say how much room the store has, which a job checks before it makes checkpoints."""
        return StoreRoom(free=free_bytes(services.settings))

    return router


def _lifecycle_routes(services: Services) -> APIRouter:
    router, jobs = APIRouter(), services.jobs

    @router.get("")
    def list_jobs() -> list[JobInfo]:
        """List every job, oldest first."""
        return jobs.all()

    @router.get("/{name}")
    def describe_job(name: Name) -> JobInfo:
        """Describe a job's kind, settings, holder and state."""
        return jobs.info(name)

    @router.post("")
    def open_job(opening: Opening, user: Caller) -> JobInfo:
        """Start or resume a job, whose holder is the caller unless another may still be alive."""
        return jobs.open(opening, user)

    @router.post("/{name}/heartbeat", status_code=204)
    def beat(name: Name, user: Caller, holder: HolderId) -> None:
        """Tell the farm that the job's holder is alive."""
        # A cancelled job's holder counts as alive until it has shut down.
        jobs.held(name, user, holder, or_cancelled=True)
        jobs.heartbeats.beat(name, holder)

    @router.get("/{name}/hold", status_code=204)
    def check_hold(name: Name, user: Caller, holder: HolderId) -> None:
        """Answer 409 if the job was cancelled, or the caller no longer holds it."""
        jobs.held(name, user, holder)

    @router.post("/{name}/launch", status_code=204)
    def launch_job(name: Name, launch: Launch, user: Caller, holder: HolderId) -> None:
        """Start a Kubernetes Job that takes the job over once its holder closes it."""
        jobs.launch(name, launch, user, holder)

    @router.post("/{name}/close")
    def close_job(name: Name, closing: Closing, user: Caller, holder: HolderId) -> JobInfo:
        """Record how the job ended, and stop holding it."""
        return jobs.close(name, closing, user, holder)

    @router.post("/{name}/cancel")
    def cancel_job(name: Name, user: Caller) -> JobInfo:
        """Cancel a job and its runs, and keep what they have made."""
        return jobs.cancel(name, user)

    @router.delete("/{name}")
    def delete_job(name: Name, user: Caller) -> Deletion:
        """Delete a job that has ended, with its files and its runs."""
        jobs.owned(name, user)
        if jobs.info(name).is_active:
            raise BadInput(f"the job {name} is still running: `deskfarm cancel {name}` first")
        jobs.cancel(name, user)
        freed = services.janitor.delete(jobs.runs(name))
        services.runs.budgets.forget(name)
        jobs.stored(name).delete()
        return Deletion(freed=freed)

    return router


def _history_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter()

    @router.get("/runs")
    def list_job_runs(name: Name) -> list[str]:
        """List the names of the job's runs."""
        return jobs.runs(name)

    @router.put("/runs/{run}", status_code=204)
    def add_run(name: Name, run: Name, user: Caller, holder: HolderId) -> None:
        """Claim a run's name for the job, before that run is submitted."""
        jobs.held(name, user, holder)
        jobs.stored(name).add_run(run)

    @router.get("/log")
    def read_log(name: Name, start: Annotated[int, Query(ge=0)] = 0) -> list[Line]:
        """Read a page of the job's log from line `start`, which is empty past the end."""
        return jobs.stored(name).lines(start)

    @router.post("/log", status_code=204)
    def add_line(name: Name, line: Line, user: Caller, holder: HolderId) -> None:
        """Add a line to the job's log."""
        with jobs.heartbeats.locked(name):
            jobs.held(name, user, holder, or_cancelled=True)
            jobs.stored(name).add_line(line)

    @router.get("/curves")
    def read_curves(name: Name) -> Curves:
        """Read the job's curves, each as its values by step."""
        return jobs.stored(name).curves()

    @router.post("/curves", status_code=204)
    def add_point(name: Name, point: Point, user: Caller, holder: HolderId) -> None:
        """Add one step to the job's curves."""
        with jobs.heartbeats.locked(name):
            jobs.held(name, user, holder)
            jobs.stored(name).add_point(point)

    return router


def _file_routes(services: Services) -> APIRouter:
    router, jobs, catalog = APIRouter(), services.jobs, services.publishing.catalog

    def held(name: Name, user: Caller, holder: HolderId) -> StoredJob:
        jobs.held(name, user, holder)
        return jobs.stored(name)

    def readable(name: Name, path: JobPath) -> StoredFolder:
        return jobs.stored(name).folder(path)

    def writable(path: JobPath, job: Annotated[StoredJob, Depends(held)]) -> StoredFolder:
        job.check_room(path, for_folder=True)
        return job.folder(path)

    @router.get("/files")
    def list_files(name: Name, path: JobPath | Literal[""] = "") -> list[str]:
        """List the names directly under `path`, where a saved folder counts as one."""
        return jobs.stored(name).children(path)

    @router.get("/file")
    def read_file(name: Name, path: JobPath) -> Response:
        """Download the job's file at `path`."""
        data = jobs.stored(name).get(path)
        if data is None:
            raise NotFound(f"the job {name} has no file {path}")
        return binary_response(data)

    @router.put("/file", status_code=204)
    async def write_file(
        path: JobPath, request: Request, job: Annotated[StoredJob, Depends(held)]
    ) -> None:
        """Store the request's body as the job's file at `path`."""
        await run_in_threadpool(job.put, path, await request.body())

    @router.delete("/files", status_code=204)
    def remove_files(path: JobPath, job: Annotated[StoredJob, Depends(held)]) -> None:
        """Delete a file, a saved folder, or everything under `path`."""
        job.remove(path)

    @router.post("/folder/copy")
    def copy_chunks(
        name: Name, source: FolderSource, folder: Annotated[StoredFolder, Depends(writable)]
    ) -> Manifest:
        """Give the folder the chunks of another in the store, and return the manifest to commit."""
        if isinstance(source, SavedFolder):
            return folder.copy_chunks(readable(name, source.path))
        weights = catalog.require(Ref.parse(source.weights))
        return folder.copy_chunks(catalog.files(weights.name, weights.digest))

    router.include_router(folder_routes(readable, writable), prefix="/folder")
    return router
