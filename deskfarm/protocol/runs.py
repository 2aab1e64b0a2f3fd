"""The HTTP API's models of runs and of approval requests."""

import secrets
from datetime import datetime

from pydantic import Base64Bytes, Field

from deskfarm.core.actions import Action
from deskfarm.core.model import Digest, Model
from deskfarm.core.names import Name
from deskfarm.core.origins import Regraded
from deskfarm.core.provenance import Provenance
from deskfarm.core.records import Event, Group, Result
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import BrokenTask

VERSION_HEADER = "Deskfarm-Version"
BLOBS_PER_BATCH = 250
EXPLANATIONS_PER_BATCH = 100


class User(Model):
    """The user whom a token stands for."""

    name: Name
    admin: bool = False
    job: Name | None = None
    """The job whose pod is acting for this user."""


class BlobBatch(Model):
    """Tasks, or their files, to upload together."""

    blobs: dict[Digest, Base64Bytes] = Field(max_length=BLOBS_PER_BATCH)
    """The bytes of each in Base64, under their SHA-256."""


class Submission(Model):
    """A request to start or resume a run."""

    spec: RunSpec
    groups: list[Group]
    """One group for each task, which names the task by the digest of its uploaded blob."""
    left_out: list[BrokenTask] = Field(default_factory=list, exclude_if=lambda tasks: not tasks)
    """The tasks that could not be loaded, for the record."""
    open: bool = False
    """Whether the run takes more groups, until it is closed."""
    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    """With the same id, a submission that is sent twice makes one run, even with no name."""
    versions: dict[str, str] = Field(default_factory=dict, max_length=50)
    """The versions of the client's software, for the record."""

    @property
    def regraded(self) -> Regraded | None:
        return next((group.regraded for group in self.groups if group.regraded), None)


class Receipt(Model):
    """What a submission does, or would do."""

    name: Name
    resumed: bool
    kept: int
    """The number of episodes that were already scored, or whose failure is final."""
    remaining: int
    """The number of episodes that will be played."""
    warnings: list[str] = Field(default_factory=list)
    """Warnings about the tasks that need something that the run lacks."""


class RunningEpisode(Model):
    """An episode that a worker is playing."""

    id: str
    step: int = 0
    waiting: str | None = None
    """What the episode is waiting for, if anything."""


class Progress(Model):
    """The number of a run's episodes in each state, and what holds the run up."""

    total: int
    pending: int
    running: int
    scored: int
    succeeded: int
    ungraded: int = Field(0, exclude_if=lambda episodes: not episodes)
    """How many of `scored` were played on a task with no grader, and so have no score."""
    failed: int
    final: int = 0
    """How many of `failed` are never played again."""
    cancelled: int
    cost: float = 0
    """The dollars spent so far, over all of the run's starts, running episodes included."""
    finished: bool
    paused: str | None = None
    """The outage that holds the run up."""
    stopped: str | None = None
    """Why the farm cancelled the run by itself. Submitting it again resumes it."""
    episodes: list[RunningEpisode] = Field(default_factory=list)
    """A sample of the running episodes."""
    slots: int = 0
    """The slots of all the farm's live workers."""


class RunInfo(Model):
    """A run's settings, owner and progress."""

    name: Name
    owner: str
    created: datetime
    spec: RunSpec
    versions: dict[str, str]
    provenance: Provenance = Provenance()
    left_out: list[BrokenTask] = Field(default_factory=list, exclude_if=lambda tasks: not tasks)
    """The tasks that `tasks.skip_broken` passed over. No score or total covers them."""
    has_branches: bool = Field(False, exclude_if=lambda has_any: not has_any)
    """Whether any of its episodes is a branch. `progress` counts those with the whole ones."""
    regraded: Regraded | None = Field(None, exclude_if=lambda source: source is None)
    """The run whose episodes this one grades again."""
    events: list[Event]
    progress: Progress


class FeedPage(Model):
    """The next part of a run's feed."""

    results: list[Result]
    cursor: str
    """Pass this as `after` to read the next page."""
    caught_up: bool
    """Whether the page reaches the current end of the feed."""
    progress: Progress
    """Read before `results`. If it is finished and the page has caught up, no more will come."""


class ApprovalRequest(Model):
    """A command that a rule or a safety check holds until a person decides."""

    id: Name
    run: Name
    episode: str
    step: int
    action: Action
    reason: str
    since: datetime
    expires: datetime


class ApprovalAnswer(Model):
    """A person's decision on an approval request."""

    approve: bool
    note: str = Field("", max_length=2000)
    """A note for the record. The model is told it with a rejection."""


class Deletion(Model):
    """What deleting a run or a job freed."""

    freed: int | None
    """How many episodes' trajectories were removed. None if screenshots of format 1 must wait until
    no other farm, and no worker of an older release, uses the store.
    """
