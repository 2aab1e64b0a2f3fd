"""What the client and the scheduler say to each other."""

import secrets
from datetime import datetime

from pydantic import Field

from deskfarm.core.actions import Action
from deskfarm.core.model import Model
from deskfarm.core.names import Name
from deskfarm.core.provenance import Provenance
from deskfarm.core.records import Event, Group, Result
from deskfarm.core.spec import RunSpec

VERSION_HEADER = "Deskfarm-Version"


class User(Model):
    name: Name
    admin: bool = False
    job: Name | None = None
    """The job whose pod is acting for this user."""


class Submission(Model):
    spec: RunSpec
    groups: list[Group]
    open: bool = False
    """Take more groups until the run is closed."""
    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    """Sending the same submission twice makes one run, even if it has no name."""
    versions: dict[str, str] = Field(default_factory=dict, max_length=50)


class Receipt(Model):
    """What a submission does, or would do."""

    name: Name
    resumed: bool
    kept: int
    """Episodes that were already scored, or whose failure is final."""
    remaining: int
    warnings: list[str] = Field(default_factory=list)
    """Of the tasks that need what the run lacks."""


class Running(Model):
    """An episode that a worker holds."""

    id: str
    step: int = 0
    waiting: str | None = None


class Progress(Model):
    total: int
    pending: int
    running: int
    scored: int
    succeeded: int
    failed: int
    final: int = 0
    """Those of `failed` that are never played again."""
    cancelled: int
    cost: float = 0
    """Dollars so far, over all its starts, running episodes included."""
    finished: bool
    paused: str | None = None
    """The outage that holds the run up."""
    stopped: str | None = None
    """Why the farm cancelled the run by itself. Submitting it again resumes it."""
    episodes: list[Running] = Field(default_factory=list)
    """Some of those that are running."""
    slots: int = 0
    """Of all the farm's live workers."""


class RunInfo(Model):
    name: Name
    owner: str
    created: datetime
    spec: RunSpec
    versions: dict[str, str]
    provenance: Provenance = Provenance()
    events: list[Event]
    progress: Progress


class Page(Model):
    """The next part of a run's feed."""

    results: list[Result]
    cursor: str
    """Ask for what comes after this."""
    caught_up: bool
    progress: Progress
    """Read before `results`: if it is finished and the page caught up, nothing more will come."""


class Ask(Model):
    """A command that a rule holds until a person decides."""

    id: Name
    run: Name
    episode: str
    step: int
    action: Action
    reason: str
    since: datetime
    expires: datetime


class Answer(Model):
    approve: bool
    note: str = Field("", max_length=2000)
    """Kept in the record. The model is told it with a rejection."""


class Deletion(Model):
    freed: int | None
    """Screenshots and prompts that no other run used. None if they wait for a later sweep."""
