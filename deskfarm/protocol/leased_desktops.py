"""The HTTP API's models of leased desktops."""

import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from deskfarm.core import limits
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.desktop import Platform
from deskfarm.core.model import Model
from deskfarm.core.names import EpisodeId, Name
from deskfarm.core.records import Group, Plan, Result
from deskfarm.core.references import Reference
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import BrokenTask

IDLE_TIMEOUT_SECONDS = 60
LONGEST_IDLE_TIMEOUT_SECONDS = 24 * 3600

DESKTOPS_PER_HEARTBEAT = 250
"""Redis serves nobody else while it reads them."""

GIVEN_BACK = "it gave the desktop back before the episode had ended"
"""In the error of an episode whose client did so."""

DesktopStatus = Literal["starting", "ready", "busy", "ended"]


class DesktopRequest(Model):
    """A request to add one episode to a run, which is created if it is new."""

    spec: RunSpec
    """The run's settings, with a name, and with `client` as `policy.kind`."""
    group: Group
    """A group of one sample. Sending the same group again adds no episode."""
    patience: float = Field(IDLE_TIMEOUT_SECONDS, ge=1, le=LONGEST_IDLE_TIMEOUT_SECONDS)
    """The seconds without any request from its owner after which the desktop is reclaimed."""
    versions: dict[str, str] = Field(default_factory=dict, max_length=50)
    left_out: list[BrokenTask] = Field(default_factory=list, exclude_if=lambda tasks: not tasks)
    """The tasks that could not be loaded, for the record of a new run."""
    plan: Plan | None = None
    """All the episodes that the run is meant to have. The run then takes no others, and its
    reports count those that were never started. Every request for the run must give the same.
    """

    @model_validator(mode="after")
    def _is_planned(self) -> Self:
        if self.plan is None:
            return self
        for task, count in Counter(each.task_id for each in self.plan.groups).items():
            if count > 1:
                raise ValueError(f"the plan has the task {task} {count} times: use samples")
        if all(each.task != self.group.task for each in self.plan.groups):
            raise ValueError(f"the task {self.group.task_id} is not in the plan")
        return self


class StepRequest(Model):
    """One step of the client's. It runs at most once, however often it is sent."""

    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    """Tells a repeated request from another that is meant for the same step."""
    step: int = Field(ge=1, le=2**31)
    """The step's number, which is one more than that of the latest `StepResponse`."""
    text: str = Field("", max_length=limits.COMMAND_BYTES)
    """What the agent says it is doing, for the record."""
    actions: list[Action] = Field(max_length=limits.ACTIONS_PER_STEP)
    """Only a step with a `slip` or `context_full` may have none."""
    slip: str | None = Field(None, min_length=1, max_length=limits.COMMAND_BYTES)
    """What was wrong with the model's reply, if all or part of it could not be made actions."""
    context_full: str | None = Field(None, min_length=1, max_length=limits.TEXT_CHARACTERS)
    """Why the prompt no longer fits the model. The agent stops, as it would in a run."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.context_full and (self.actions or self.slip):
            raise ValueError("a step with context_full can have no actions and no slip")
        if not (self.actions or self.slip or self.context_full):
            raise ValueError("a step needs at least one action, or else a slip")
        return self


class StepResponse(Model):
    """What the client observes after a step. Step 0 is the start of the episode."""

    step: int
    instruction: str
    width: int
    height: int
    platform: Platform = "linux"
    screenshot: Reference | None
    results: list[ActionRecord]
    """The outcome of each of that step's actions."""
    slip: str | None = None
    """What a model is told of the part of its reply that did not run."""


class Query(Model):
    """A look at the desktop between steps, which changes nothing and is not recorded."""

    about: Literal["screen", "accessibility", "terminal", "file", "state"]
    path: str = Field("", max_length=limits.TEXT_CHARACTERS)

    @model_validator(mode="after")
    def _names_a_file(self) -> Self:
        if self.about == "file" and not self.path:
            raise ValueError("a file's path cannot be empty")
        return self


class DesktopGlance(Model):
    """Whether a leased desktop can take a step."""

    phase: DesktopStatus
    """Only a desktop that is `ready` takes a step."""
    waiting: str | None = None
    """What the desktop is waiting for, such as the approval of a command."""


class DesktopState(DesktopGlance):
    """Whether a leased desktop can take a step, and what its last step gave."""

    sight: StepResponse | None = None
    """The observation after the latest step."""
    result: Result | None = None
    """The ended episode's result. None if the desktop was lost, and that is not yet recorded."""


class DesktopId(Model):
    """A leased desktop is known by its episode."""

    run: Name
    episode: EpisodeId

    @property
    def path(self) -> str:
        return f"/desktops/{self.run}/{self.episode}"


def heartbeats(desktops: Sequence[DesktopId]) -> Iterator[list[dict[str, str]]]:
    """The bodies of the heartbeats that cover these desktops, in order."""
    for start in range(0, len(desktops), DESKTOPS_PER_HEARTBEAT):
        yield [each.model_dump() for each in desktops[start : start + DESKTOPS_PER_HEARTBEAT]]
