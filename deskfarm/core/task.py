"""A task as the farm holds it: validated data, whatever format its files had."""

import json
from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from deskfarm.core.errors import StopReason
from deskfarm.core.model import Model, Record
from deskfarm.core.references import Reference


class SolutionStep(Model):
    """One turn of a reference solution: a sentence, and exactly one action."""

    say: str = ""
    bash: str | None = None
    gui: str | None = None
    """Python that uses `pyautogui`, on the 0 to 999 grid."""
    wait: float | None = None
    answer: str | None = None
    terminate: Literal["success", "failure"] | None = None

    @model_validator(mode="after")
    def _has_one_action(self) -> Self:
        actions = (self.bash, self.gui, self.wait, self.answer, self.terminate)
        if sum(action is not None for action in actions) != 1:
            raise ValueError("give exactly one of bash, gui, wait, answer and terminate")
        return self


class Task(Record):
    """One task: an instruction, and what its format needs to set it up and grade it."""

    id: str = Field(min_length=1)
    format: str
    """The name of the format that sets it up and grades it, such as `cua-gym` or `osworld`."""
    instruction: str = Field(min_length=1)
    domain: str = ""
    definition: dict[str, JsonValue] = Field(default_factory=dict)
    """Set-up steps and evaluator, which only the format reads."""
    files: dict[str, Reference] = Field(default_factory=dict)
    """The files that came with it, by relative path."""
    checkpoints: list[str] = Field(default_factory=list)
    solutions: dict[str, list[SolutionStep]] = Field(default_factory=dict)
    """Reference solutions, by name. The ones called `gui` and `cli` use only that interface."""
    needs: list[str] = Field(default_factory=list)
    """What it requires of a run, such as `network`, `downloads` or an application."""
    infeasible: bool = False
    cli_preferred: bool | None = None
    max_steps: int | None = Field(None, ge=1)
    """Its benchmark's own limit, if it has one."""
    is_graded: bool = True
    """False if it has no grader, and is played only for its trajectory."""

    def to_bytes(self) -> bytes:
        """The stored form. It omits defaults, so that a new field changes no task's digest."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        stored = {"format_version": self.format_version} | fields
        return json.dumps(stored, ensure_ascii=False, separators=(",", ":")).encode()


class BrokenTask(Model):
    """A task that could not be loaded, or an id in an index that has no task."""

    id: str
    """Its id, or the name of its folder or file if that could not be read."""
    reason: str


class Ending(Model):
    """What a grader may know of how the agent stopped."""

    gave_up: bool = False
    answer: str | None = None
    stop_reason: StopReason = "done"
    screenshots: list[Reference] = Field(default_factory=list)
    """The first screen, then the one after each step in which the agent saw it."""


class Grade(Model):
    """A grader's result: a score from 0 to 1, and which checkpoints passed."""

    score: float = Field(ge=0, le=1)
    checkpoints: dict[str, bool] = Field(default_factory=dict)
    output: str = ""
    """What the grader printed."""
    outputs: dict[str, Reference] = Field(default_factory=dict)
    """The files that an errand returned, by their paths in the desktop."""
