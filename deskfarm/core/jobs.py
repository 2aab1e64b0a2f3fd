"""Long jobs: programs such as `train`, which drive the farm for hours and resume if run again."""

import secrets
from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, JsonValue, StringConstraints

from deskfarm.core.model import Model, Record, flatten
from deskfarm.core.names import Name
from deskfarm.core.sampling import with_default_sampling

HOLDER_HEADER = "Deskfarm-Holder"
OUTPUT = "output"
"""The folder in which a job leaves its product."""
SUMMARY = "summary.json"
"""The file that holds what a finished job's function returned."""
INPUTS = "inputs"
"""The folder that holds what was shipped to a cluster's job."""
LINE_CHARACTERS = 20_000
POD_CACHE = "/cache"
"""Where a job's pod has the claim that keeps models."""
INTERRUPTED_EXIT = 130
"""The status of a job's process that was told to stop, through no fault of the job."""

State = Literal["pending", "running", "done", "failed", "cancelled", "interrupted"]
"""A job is `pending` while it waits for a pod on a cluster."""

Curves = dict[str, dict[int, float]]
"""Each curve maps the steps that have a value to that value, in order."""

ALWAYS_ADJUSTABLE = ("name", "output", "tensorboard", "wandb")


class JobSpec(Model):
    """The base class of each job's settings. Subclass it for a job of your own."""

    ADJUSTABLE: ClassVar[Collection[str]] = ()
    """The dotted keys that may change when the job resumes. A key covers everything under it."""

    name: Name | None = None
    """The job's name, which no run may have. The same name again resumes the job. By default, one
    is made up.
    """
    output: Path | None = None
    """A folder on this machine that also gets the job's output."""
    tensorboard: Path | None = None
    """A folder on this machine that also gets the curves, as TensorBoard events. This needs `pip
    install tensorboard`.
    """
    wandb: str | None = None
    """A Weights & Biases project that also gets the curves. This needs `pip install wandb`, and its
    login or `WANDB_API_KEY`. A resumed job continues the same W&B run.
    """


def checked_path(path: str) -> str:
    for part in path.split("/"):
        is_plain = part.isprintable() and "@" not in part and len(part.encode()) <= 200
        if not is_plain or part[:1] in ("", "."):
            raise ValueError("a path's parts are 1 to 200 bytes, with no '@' and no '.' first")
    return path


JobPath = Annotated[str, StringConstraints(max_length=700), AfterValidator(checked_path)]
"""The path of one of a job's files or folders."""


class Holder(Model):
    """The one process that may write to a job."""

    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    host: str = Field(max_length=255)
    pid: int = Field(ge=1)
    pid_space: str = Field(max_length=255)
    """This is equal for processes that can see each other's pids."""


class ClusterRequest(Model):
    """What a job needs of a cluster. Images and resources are the operator's to choose."""

    profile: Literal["light", "trainer"]
    gpus: int | None = Field(None, ge=0)
    """The GPUs of the job's pod. By default, the profile's number."""


class Launch(ClusterRequest):
    """One Kubernetes Job, whose pods hold the job in turn."""

    id: str = Field(default_factory=lambda: secrets.token_hex(4), pattern=r"^[0-9a-f]{8}$")


class Opening(Model):
    """A process's request to hold a job."""

    kind: Name
    name: Name | None
    settings: dict[str, JsonValue]
    adjustable: list[str]
    defaults: list[str] = Field(default_factory=list)
    """The dotted keys of the settings that have their default value."""
    holder: Holder
    replaces: Name | None = None
    """The id of a holder that the requesting process has seen to be dead."""
    cluster: ClusterRequest | None = None
    """What the job will need of a cluster, so that a refusal comes before any upload."""


class Closing(Model):
    """How a job's holder says that the job has ended."""

    state: Literal["done", "failed", "interrupted"]
    detail: str | None = Field(None, max_length=LINE_CHARACTERS)


class JobRecord(Record):
    name: Name
    kind: Name
    owner: str
    settings: dict[str, JsonValue]
    """The job's settings, as they were last given."""
    state: State
    detail: str | None = None
    """Why the job failed, who cancelled it, or what it waits for."""
    created: datetime
    changed: datetime
    starts: int = 0
    """How many processes have held the job."""
    holder: Holder | None = None
    launch: Launch | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("pending", "running")


class JobInfo(JobRecord):
    """A job's record, with its state corrected if its holder has vanished."""

    lapses_in: float | None = None
    """The seconds until a silent holder counts as gone."""


class StoreRoom(Model):
    """How much more the store can hold."""

    free: int | None
    """The free bytes, or None if the store does not say."""


class Line(Model):
    """One line of a job's log."""

    at: datetime
    text: str = Field(max_length=LINE_CHARACTERS)


class Point(Model):
    """The values of a job's curves at one step."""

    step: int = Field(ge=0, lt=10**11)
    values: dict[Annotated[str, Field(min_length=1, max_length=100)], float] = Field(max_length=200)


def opening_for(
    kind: str, spec: JobSpec, holder: Holder, cluster: ClusterRequest | None
) -> Opening:
    settings = spec.model_dump(mode="json")
    given = flatten(spec.model_dump(mode="json", exclude_defaults=True))
    return Opening(
        kind=kind,
        name=spec.name,
        settings=settings,
        defaults=[key for key in flatten(settings) if key not in given],
        adjustable=[*ALWAYS_ADJUSTABLE, *spec.ADJUSTABLE],
        holder=holder,
        cluster=cluster,
    )


def fixed(settings: Mapping[str, Any], adjustable: Collection[str]) -> dict[str, Any]:
    """The settings that make two jobs the same experiment, under dotted keys."""
    return {
        key: value
        for key, value in with_default_sampling(flatten(settings)).items()
        if not any(f"{key}.".startswith(f"{free}.") for free in adjustable)
        and not key.endswith(".skip_broken")  # It changes no task that loads.
    }
