"""What the client of a leased desktop and the scheduler say to each other."""

import secrets
from typing import Literal

from pydantic import Field

from deskfarm.core import limits
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.model import Digest, Model
from deskfarm.core.names import Name
from deskfarm.core.records import Group, Result
from deskfarm.core.spec import RunSpec

PATIENCE_SECONDS = 60

Phase = Literal["starting", "ready", "busy", "ended"]


class DesktopRequest(Model):
    """One more episode for a run, which is made if it is new. The same group again adds none."""

    spec: RunSpec
    """It has a name, and `policy.kind` is `client`."""
    group: Group
    """Of one sample."""
    patience: float = Field(PATIENCE_SECONDS, ge=1, le=24 * 3600)
    """Seconds without any request from its owner, after which the desktop is reclaimed."""
    versions: dict[str, str] = Field(default_factory=dict, max_length=50)


class StepRequest(Model):
    """One step of the client's. It runs at most once, however often it is sent."""

    id: Name = Field(default_factory=lambda: secrets.token_hex(8))
    """Tells a repeated request from another that is meant for the same step."""
    step: int = Field(ge=1, le=2**31)
    """One more than that of the latest `StepResponse`."""
    text: str = Field("", max_length=limits.COMMAND_BYTES)
    """What the agent says it is doing, for the record."""
    actions: list[Action] = Field(min_length=1, max_length=limits.ACTIONS_PER_STEP)


class StepResponse(Model):
    """The desktop after some steps."""

    step: int
    instruction: str
    width: int
    height: int
    screenshot: Digest | None
    results: list[ActionRecord]
    """What came of that step's actions."""


class DesktopState(Model):
    phase: Phase
    """Only a desktop that is `ready` takes a step."""
    waiting: str | None = None
    """What holds it up, such as a command that needs approval."""
    sight: StepResponse | None = None
    result: Result | None = None
    """Once it has ended. None if it was lost, and the farm has yet to record that."""
