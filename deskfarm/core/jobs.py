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
INTERRUPTED_EXIT = 130
"""The status of a job's process that was told to stop, through no fault of the job."""

State = Literal["pending", "running", "done", "failed", "cancelled", "interrupted"]
"""A job is `pending` while it waits for a pod on a cluster."""

Curves = dict[str, dict[int, float]]
"""For each curve, its value at each step that has one, in order."""

_ALWAYS_ADJUSTABLE = ("name", "output", "tensorboard", "wandb")


class JobSpec(Model):
    """The base of each job's settings."""

    ADJUSTABLE: ClassVar[Collection[str]] = ()
    """Dotted keys that may differ on resuming. A key covers everything under it."""

    name: Name | None = None
    """Made up if absent. The same name again resumes the job."""
    output: Path | None = None
    """A folder on this machine that also gets the job's output."""
    tensorboard: Path | None = None
    """A folder on this machine that also gets the curves, as TensorBoard's events."""
    wandb: str | None = None
    """A Weights & Biases project that also gets the curves."""


def checked_path(path: str) -> str:
    for part in path.split("/"):
        is_plain = part.isprintable() and "@" not in part and len(part.encode()) <= 200
        if not is_plain or part[:1] in ("", "."):
            raise ValueError("a path's parts are 1 to 200 bytes, with no '@' and no '.' first")
    return path


JobPath = Annotated[str, StringConstraints(max_length=700), AfterValidator(checked_path)]
"""Of a file or a folder among a job's."""


class Holder(Model):
    """The one process that may write to a job."""

    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    host: str = Field(max_length=255)
    pid: int = Field(ge=1)
    pid_space: str = Field(max_length=255)
    """Equal for processes that can see each other's pids."""


class ClusterAsk(Model):
    """What a job needs of a cluster. Images and resources are the operator's to choose."""

    profile: Literal["light", "trainer"]
    gpus: int | None = Field(None, ge=0)
    """By default, the profile's."""


class Launch(ClusterAsk):
    """One Kubernetes Job, whose pods hold the job in turn."""

    id: str = Field(default_factory=lambda: secrets.token_hex(4), pattern=r"^[0-9a-f]{8}$")


class Opening(Model):
    """A process asks for a job."""

    kind: Name
    name: Name | None
    settings: dict[str, JsonValue]
    adjustable: list[str]
    defaults: list[str] = Field(default_factory=list)
    """The dotted keys of the settings that have their default value."""
    holder: Holder
    replaces: Name | None = None
    """The id of a holder that the asker has seen to be dead."""
    cluster: ClusterAsk | None = None
    """What it will go on to ask for, so that a refusal comes before any upload."""


class Closing(Model):
    state: Literal["done", "failed", "interrupted"]
    detail: str | None = Field(None, max_length=LINE_CHARACTERS)


class JobRecord(Record):
    name: Name
    kind: Name
    owner: str
    settings: dict[str, JsonValue]
    """As they were last given."""
    state: State
    detail: str | None = None
    """Why it failed, who cancelled it, or what it waits for."""
    created: datetime
    changed: datetime
    starts: int = 0
    """How many processes have held it."""
    holder: Holder | None = None
    launch: Launch | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("pending", "running")


class JobInfo(JobRecord):
    """The record, corrected for a holder that has vanished."""

    lapses_in: float | None = None
    """Seconds until its holder counts as gone, unless it is heard from."""


class Line(Model):
    at: datetime
    text: str = Field(max_length=LINE_CHARACTERS)


class Point(Model):
    step: int = Field(ge=0, lt=10**11)
    values: dict[Annotated[str, Field(min_length=1, max_length=100)], float] = Field(max_length=200)


def opening_for(kind: str, spec: JobSpec, holder: Holder, cluster: ClusterAsk | None) -> Opening:
    settings = spec.model_dump(mode="json")
    given = flatten(spec.model_dump(mode="json", exclude_defaults=True))
    return Opening(
        kind=kind,
        name=spec.name,
        settings=settings,
        defaults=[key for key in flatten(settings) if key not in given],
        adjustable=[*_ALWAYS_ADJUSTABLE, *spec.ADJUSTABLE],
        holder=holder,
        cluster=cluster,
    )


def fixed(settings: Mapping[str, Any], adjustable: Collection[str]) -> dict[str, Any]:
    """The settings that make two jobs the same experiment, under dotted keys."""
    return {
        key: value
        for key, value in with_default_sampling(flatten(settings)).items()
        if not any(f"{key}.".startswith(f"{free}.") for free in adjustable)
    }
