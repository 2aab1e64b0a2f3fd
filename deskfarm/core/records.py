"""What a run leaves in the store. docs/guides/store.md describes the layout."""

from datetime import datetime
from operator import not_
from typing import Any, Literal

from pydantic import Field

from deskfarm.core import limits
from deskfarm.core.actions import ActionRecord, ToolUse
from deskfarm.core.calls import ModelCall, Usage
from deskfarm.core.errors import GraderFailed, StopReason, Unscorable
from deskfarm.core.model import Digest, FormatVersion, Model, Record
from deskfarm.core.names import EpisodeId, Name
from deskfarm.core.origins import BranchPoint, Regraded
from deskfarm.core.provenance import Provenance
from deskfarm.core.references import Reference
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import BrokenTask, Grade

Status = Literal["scored", "failed", "cancelled"]


class Group(Record):
    """Some episodes of one task. An evaluation has a group for each task."""

    key: Name
    task_id: str
    task: Digest
    """A stored `Task`."""
    domain: str = ""
    samples: int = Field(ge=1, le=limits.EPISODES_PER_RUN)
    branch: BranchPoint | None = Field(None, exclude_if=not_)
    """Where its episodes start, if they are branches."""
    regraded: Regraded | None = Field(None, exclude_if=not_)
    """If set, each episode only replays the episode of that run which has the same id."""

    @property
    def identity(self) -> str:
        """Groups with the same one play the same task from the same state."""
        origins = filter(None, (self.branch, self.regraded))
        return " ".join([self.task, *(origin.model_dump_json() for origin in origins)])

    def episode_ids(self) -> list[str]:
        return [f"{self.key}.{sample}" for sample in range(self.samples)]

    def result(self, episode: str, status: Status, **fields: Any) -> "Result":
        return Result(
            id=episode,
            group=self.key,
            task_id=self.task_id,
            domain=self.domain,
            sample=int(episode.rpartition(".")[2]),
            status=status,
            branch=self.branch,
            **fields,
        )


class Plan(Record):
    """The episodes that a leased run is meant to have, whether or not its client starts them."""

    groups: list[Group] = Field(min_length=1)
    """One for each task."""


class Event(Model):
    what: Literal["resumed", "cancelled"]
    by: str
    """A user's name, or `max_cost` or `policy` where the farm stopped the run."""
    at: datetime
    cause: str | None = None
    """Why the farm stopped the run by itself, and what to do."""


def _has_branches(fields: dict[str, Any]) -> bool:
    return any(group.branch for group in fields.get("groups", ()))


class RunRecord(Record):
    format_version: FormatVersion = 2
    name: Name
    owner: str = ""
    spec: RunSpec
    groups: list[Group]
    """Those that it was submitted with."""
    has_branches: bool = Field(default_factory=_has_branches, exclude_if=not_)
    """Whether any of its groups is of branches, those that came later included."""
    left_out: list[BrokenTask] = Field(default_factory=list, exclude_if=lambda tasks: not tasks)
    """The tasks that `tasks.skip_broken` passed over."""
    open: bool = False
    """Whether it takes more groups."""
    submission: str = ""
    """The id of the submission that made it."""
    created: datetime
    versions: dict[str, str] = Field(default_factory=dict)
    """Of the farm and the client that first submitted it."""
    provenance: Provenance = Provenance()
    events: list[Event] = Field(default_factory=list)

    @property
    def regraded(self) -> Regraded | None:
        """The run that this is a regrade of, which all of its groups then name."""
        return self.groups[0].regraded if self.groups else None


class Step(Model):
    """One turn of the agent."""

    phase: int | None = None
    """Which of its attempt's `instructions` the agent was following, from 0, if recorded."""
    text: str = ""
    """What the agent said it was doing."""
    calls: list[ModelCall] = Field(default_factory=list)
    actions: list[ActionRecord] = Field(default_factory=list)
    screenshot: Reference | None = None
    """The screen after its actions."""
    slip: str | None = None
    """What was wrong with a reply that could not be run, in the words that the model was given."""
    replayed: bool = Field(False, exclude_if=not_)
    """Whether it was copied from the episode that this one is a branch of. Its calls were then
    sampled and paid for there."""

    @property
    def reply(self) -> ModelCall | None:
        """The call that chose its actions, among any for tools and summaries."""
        return next((call for call in reversed(self.calls) if call.purpose == "act"), None)

    @property
    def is_lost(self) -> bool:
        """Whether a slip kept all of it from running."""
        return self.slip is not None and all(each.refusal == self.slip for each in self.actions)


class WrittenFile(Model):
    step: int
    """It was last changed during this step or before. Steps count from 1, and 0 is the set-up."""
    digest: str


class FileCensus(Model):
    """The newest files in a desktop's home at one moment, for a replay to be checked against."""

    step: int
    """How many steps had been taken."""
    files: dict[str, WrittenFile]


class Attempt(Record):
    """One try at an episode, on one desktop, however it ended."""

    format_version: FormatVersion = 2
    id: str
    worker: str
    running: bool = False
    """Only ever true in a live view: an attempt is stored when it has ended."""
    started: datetime
    seconds: float
    phases: dict[str, float] = Field(default_factory=dict)
    """Its timings: the seconds spent on desktop, setup, replay, model, actions and grade."""
    first_screenshot: Reference | None = None
    steps: list[Step]
    censuses: list[FileCensus] = Field(default_factory=list, exclude_if=not_)
    setup_log: str = ""
    instructions: list[str] = Field(default_factory=list)
    """What the agent was told, in each of the task's phases that it reached."""
    judge_calls: list[ModelCall] = Field(default_factory=list)
    """What the task's grader and its simulated user asked of the run's judge."""
    grade: Grade | None = None
    desktop_exit: str | None = None
    """Why the desktop ended or broke, unless the farm destroyed it as planned."""
    error: str | None = None


class Diagnosis(Model):
    """What went wrong in an episode, by the rules of `deskfarm triage`."""

    cause: str
    """Such as `stuck` or `false_success`. Later versions may add causes."""
    step: int | None
    """The step at which it began, from 1. None if the episode took no step."""


class Result(Record):
    """How an episode ended, small enough to read a whole run's."""

    id: str
    group: Name
    task_id: str
    domain: str = ""
    sample: int
    status: Status
    branch: BranchPoint | None = Field(None, exclude_if=not_)
    """Where it started, if it is a branch and not a whole episode. Its counts of steps include
    those before that point, and its `usage` does not."""
    score: float | None = None
    """None unless `scored`: a fault of the farm is never a score. Also None if `is_ungraded`."""
    checkpoints: dict[str, bool] = Field(default_factory=dict)
    stop_reason: StopReason | None = None
    stop_detail: str | None = None
    """What the agent did wrong, where a fault of its own ended the episode."""
    answer: str | None = None
    flag: Literal["ungradable"] | None = None
    """Set on a 0 that was given because the agent left nothing that could be graded."""
    diagnosis: Diagnosis | None = Field(None, exclude_if=not_)
    """What went wrong, if it scored below 1 or failed."""
    error: str | None = None
    final: bool = False
    """A failure that the agent's own work may have led to, so the episode is never played again."""
    attempts: int = 0
    """How many began, those lost to outages and evictions included."""
    attempt: str | None = None
    """The id of the `Attempt` that this result describes."""
    step_count: int = 0
    slips: int = 0
    """Steps whose reply could not be run, in whole or in part."""
    executed_steps: int = 0
    """Steps that ran a command."""
    cli_steps: int = 0
    failed_cli_steps: int = 0
    switches: int = 0
    """Changes between GUI and CLI, from one such step to the next."""
    purposes: dict[str, int] = Field(default_factory=dict)
    """Those steps by inferred purpose and interface, as in `edit:cli`."""
    tools: dict[str, ToolUse] = Field(default_factory=dict)
    """Calls to the interface repository, by `module.function`."""
    weight_version: int | None = None
    """The oldest version of `policy.weights` that answered one of its calls."""
    usage: Usage = Usage()
    retry_cost: float = 0
    """Dollars spent on its earlier attempts."""
    seconds: float = 0

    @property
    def is_ungraded(self) -> bool:
        """Whether it was played to its end, on a task that has no grader."""
        return self.status == "scored" and self.score is None

    @property
    def may_be_regraded(self) -> bool:
        """Whether it was scored, or was played and then failed as it would in a grader."""
        causes = (f"{GraderFailed.cause}:", f"{Unscorable.cause}:")
        return self.status == "scored" or (
            self.step_count > 0 and (self.error or "").startswith(causes)
        )

    @property
    def succeeded(self) -> bool:
        return self.score is not None and self.score >= 1 - 1e-9

    @property
    def fell_short(self) -> bool:
        """Whether it has a score, which is below 1."""
        return self.score is not None and not self.succeeded


class Episode(Result):
    """A result with its trajectory."""

    first_screenshot: Reference | None = None
    steps: list[Step] = Field(default_factory=list)
    damage: str | None = Field(None, exclude_if=lambda damage: damage is None)
    """Why its stored trajectory cannot be read. It then has no steps, and its score stands."""


class Explanation(Model):
    """A judge's account of what went wrong in one episode. It is a model's, and may be wrong."""

    episode: EpisodeId
    """The episode's id."""
    model: str = Field(min_length=1, max_length=1000)
    """The judge's name."""
    sentence: str = Field(min_length=1, max_length=limits.SENTENCE_CHARACTERS)
    """What the judge wrote."""


class Explanations(Record):
    """Some that were stored together."""

    explanations: list[Explanation]
