"""What the viewer reads of a job, besides what any client does. Each saves it many requests."""

from fastapi import APIRouter
from pydantic import ConfigDict, JsonValue, ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import SUMMARY
from deskfarm.core.model import Model, Record, explain
from deskfarm.core.names import Name
from deskfarm.protocol.runs import RunInfo
from deskfarm.scheduler.services import Services
from deskfarm.store.jobs import StoredJob


class Lineage(Model):
    """Of an `evolve` job."""

    variants: list[dict[str, JsonValue]]
    """As the job stored them, in order of step."""
    winner: str | None


class _Variant(Record):
    """The rest of it is the job's own business."""

    model_config = ConfigDict(extra="allow")
    step: int


class _Summary(Model):
    model_config = ConfigDict(extra="ignore")
    winner: str | None = None


def lineage_of(job: StoredJob) -> Lineage:
    job.record()
    paths = [f"variants/{name}/variant.json" for name in job.children("variants")]
    variants = [_Variant.from_bytes(data, path) for path in paths if (data := job.get(path))]
    variants.sort(key=lambda variant: variant.step)
    try:
        summary = _Summary.model_validate_json(job.get(SUMMARY) or b"{}")
    except ValidationError as error:
        raise BadInput(f"{SUMMARY} of {job.name} is damaged: {explain(error)}") from error
    return Lineage(variants=[v.model_dump(mode="json") for v in variants], winner=summary.winner)


def browsing_jobs(services: Services) -> APIRouter:
    router, jobs = APIRouter(), services.jobs

    @router.get("/{name}/run-infos")
    def describe_runs(name: Name) -> list[RunInfo]:
        return sorted(map(services.runs.info, jobs.runs(name)), key=lambda info: info.created)

    @router.get("/{name}/log/length")
    def count_lines(name: Name) -> int:
        return jobs.stored(name).line_count()

    @router.get("/{name}/lineage")
    def read_lineage(name: Name) -> Lineage:
        return lineage_of(jobs.stored(name))

    return router
