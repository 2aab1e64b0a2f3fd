"""The HTTP API's models of leased desktops."""

import secrets
from typing import Literal

from pydantic import Field

from deskfarm.core import limits
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.model import Digest, Model
from deskfarm.core.names import Name
from deskfarm.core.records import Group, Result
from deskfarm.core.spec import RunSpec

IDLE_TIMEOUT_SECONDS = 60

DesktopStatus = Literal["starting", "ready", "busy", "ended"]


class DesktopRequest(Model):
    """A request to add one episode to a run, which is created if it is new."""

    spec: RunSpec
    """The run's settings, with a name, and with `client` as `policy.kind`."""
    group: Group
    """A group of one sample. Sending the same group again adds no episode."""
    patience: float = Field(IDLE_TIMEOUT_SECONDS, ge=1, le=24 * 3600)
    """The seconds without any request from its owner after which the desktop is reclaimed."""
    versions: dict[str, str] = Field(default_factory=dict, max_length=50)


class StepRequest(Model):
    """One step of the client's. It runs at most once, however often it is sent."""

    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    """Tells a repeated request from another that is meant for the same step."""
    step: int = Field(ge=1, le=2**31)
    """The step's number, which is one more than that of the latest `StepResponse`."""
    text: str = Field("", max_length=limits.COMMAND_BYTES)
    """What the agent says it is doing, for the record."""
    actions: list[Action] = Field(min_length=1, max_length=limits.ACTIONS_PER_STEP)


class StepResponse(Model):
    """What the client observes after a step. Step 0 is the start of the episode."""

    step: int
    instruction: str
    width: int
    height: int
    screenshot: Digest | None
    results: list[ActionRecord]
    """The outcome of each of that step's actions."""


class DesktopState(Model):
    """Whether a leased desktop can take a step, and what its last step gave."""

    phase: DesktopStatus
    """Only a desktop that is `ready` takes a step."""
    waiting: str | None = None
    """What the desktop is waiting for, such as the approval of a command."""
    sight: StepResponse | None = None
    """The observation after the latest step."""
    result: Result | None = None
    """The ended episode's result. None if the desktop was lost, and that is not yet recorded."""
