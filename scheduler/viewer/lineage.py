"""The family tree of an `evolve` job's variants, read from the job's files."""

from datetime import datetime

from pydantic import ConfigDict, JsonValue, ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import SUMMARY
from deskfarm.core.model import Model, Record, explain
from deskfarm.store.jobs import StoredJob


class Lineage(Model):
    """The variants of an `evolve` job, and the one that won."""

    created: datetime
    """When the job was made, which tells it from a later job of the same name."""
    variants: list[dict[str, JsonValue]]
    """The variants as the job stored them, in order of step."""
    winner: str | None


class _Variant(Record):
    """The scheduler reads only `step`, and passes the other fields on."""

    model_config = ConfigDict(extra="allow")
    step: int


class _Summary(Model):
    model_config = ConfigDict(extra="ignore")
    winner: str | None = None


def lineage_of(job: StoredJob) -> Lineage:
    created = job.record().created
    paths = [f"variants/{name}/variant.json" for name in job.children("variants")]
    variants = [_Variant.from_bytes(data, path) for path in paths if (data := job.get(path))]
    variants.sort(key=lambda variant: variant.step)
    try:
        summary = _Summary.model_validate_json(job.get(SUMMARY) or b"{}")
    except ValidationError as error:
        raise BadInput(f"{SUMMARY} of {job.name} is damaged: {explain(error)}") from error
    fields = [variant.model_dump(mode="json") for variant in variants]
    return Lineage(created=created, variants=fields, winner=summary.winner)
