"""An agent's actions, and the record of what came of each."""

from datetime import datetime
from operator import not_
from typing import Literal

from pydantic import Field, PositiveInt

from deskfarm.core.errors import StopReason
from deskfarm.core.model import Model
from deskfarm.core.permissions import Decision
from deskfarm.core.references import Reference

Kind = Literal["gui", "cli", "mixed", "control"]

Grid = PositiveInt | tuple[PositiveInt, PositiveInt]
"""The coordinates of the screen's far corner: one number for both axes, or one for each."""


class Action(Model):
    name: Literal["bash", "python", "wait", "terminate", "answer", "ask"]
    kind: Kind
    command: str = ""
    """The script or the cell, `success` or `failure` for `terminate`, or else the text to say. A
    `wait` may name the call that it stands for, such as `screenshot`."""
    time_limit: float = 0
    """Seconds: how long a script or a cell may run, or how long `wait` lasts."""
    grid: Grid | None = None
    """pyautogui's coordinates run from 0 to this across the screen. None means pixels."""
    shell_session: str | None = Field(None, pattern=r"^\w{1,40}$", exclude_if=not_)
    """Scripts with the same name here share their working folder, variables and functions."""
    safety_check: str | None = Field(None, exclude_if=not_)
    """A warning from the model's API. The action waits for a person's approval, and without one the
    episode stops."""

    @property
    def extent(self) -> tuple[int, int] | None:
        """The grid, for each axis."""
        return (self.grid, self.grid) if isinstance(self.grid, int) else self.grid

    @property
    def is_command(self) -> bool:
        return self.name in ("bash", "python")


class Completed(Model):
    """What a command in a desktop did."""

    output: str = ""
    stderr: str = ""
    exit_code: int | None = None
    """None if it never ran, or was stopped at its time limit."""
    timed_out: bool = False


class ToolUse(Model):
    calls: int = Field(0, ge=0)
    errors: int = Field(0, ge=0)
    """Calls that raised, returned an `error`, or never returned."""

    def __add__(self, other: "ToolUse") -> "ToolUse":
        return ToolUse(calls=self.calls + other.calls, errors=self.errors + other.errors)


class CellResult(Completed):
    """What a cell did, or a command with an interface repository at hand."""

    tools: dict[str, ToolUse] = Field(default_factory=dict)
    """By `module.function`."""
    images: list[Reference] = Field(default_factory=list)
    """The PNGs that the cell attached for the model to see, or the screen that the agent looked at
    before the step's next action."""
    notice: str | None = None
    """What else the model was told, such as that its kernel is a new one."""


class ActionRecord(CellResult, Action):
    refusal: str | None = None
    """Why the gate did not let it run, in the words that the model was given."""
    decision: Decision | None = None
    """Who allowed or refused it. None if no rule applied."""
    at: datetime | None = None
    seconds: float = 0

    @property
    def executed(self) -> bool:
        return self.is_command and self.kind != "control" and self.refusal is None

    @property
    def has_run(self) -> bool:
        """Whether it reached the desktop, if only to wait there."""
        return self.refusal is None and (self.is_command or self.name == "wait")

    @property
    def stop_reason(self) -> StopReason | None:
        """How it stopped the agent, if it did."""
        if self.refusal is not None:
            # The model's API takes no further request until its safety check is acknowledged.
            return "safety_check" if self.safety_check else None
        if self.name == "terminate":
            return "gave_up" if self.command == "failure" else "done"
        return "answered" if self.name == "answer" else None

    def as_action(self) -> Action:
        """The action alone, to run again."""
        return Action(**{name: getattr(self, name) for name in Action.model_fields})

    @property
    def is_approved(self) -> bool:
        return self.decision is not None and self.decision.verdict == "approved"

    @property
    def has_failed(self) -> bool:
        """Whether it was refused, or is a gesture that was not made."""
        return self.refusal is not None or (self.kind == "gui" and self.exit_code != 0)

    @property
    def used_cli(self) -> bool:
        return self.executed and self.kind in ("cli", "mixed")

    @property
    def failed_cli(self) -> bool:
        """Exit 1 with nothing on stderr is `grep` finding nothing, which is no failure."""
        found_nothing = self.exit_code == 1 and not self.stderr.strip()
        return self.used_cli and self.exit_code != 0 and not found_nothing
