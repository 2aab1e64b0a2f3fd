"""The settings of `deskfarm dataset`."""

from collections.abc import Collection
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from deskfarm.core.driving import DrivingSpec
from deskfarm.core.model import Model
from deskfarm.core.names import Name
from deskfarm.core.spec import TasksSpec
from deskfarm.training.dataset.trajectory import MODES, Kind, can_be_student


class Mix(Model):
    """The ratios of the kinds of trajectory. The defaults are the counts in HybridCUA's data. A
    kind at 0 is not made, and the scarcest other kind sets the size.
    """

    gui: float = Field(870, ge=0)
    """The weight of trajectories that use only mouse and keyboard."""
    cli: float = Field(3155, ge=0)
    """The weight of trajectories that use only the shell."""
    interleaved: float = Field(998, ge=0)
    """The weight of trajectories that use both."""


class DatasetSpec(DrivingSpec):
    """`policy` is the teacher, and `agent` is the student. Give the `agent` keys that you will run
    the student with, since they shape each row's prompt.
    """

    ADJUSTABLE: ClassVar[Collection[str]] = (
        *DrivingSpec.ADJUSTABLE,
        *("mix", "size", "seed", "runs", "results", "fold"),
    )

    tasks: TasksSpec = TasksSpec()
    samples: int = Field(1, ge=0)
    """The teacher's tries at each task, for each kind of trajectory. With 0, no teacher is called.
    """
    notes: Path | None = None
    """A folder of notes for the teacher of the CLI kind, in place of the shipped ones. Each `.md`
    or `.txt` page is named after an application. A trajectory is dropped if it mentions the notes,
    or repeats six consecutive words of their prose. Code in backticks may be repeated.
    """
    runs: list[Name] = Field(default_factory=list)
    """Stored runs or sweeps whose successes are also used."""
    results: Path | None = None
    """A folder of OSWorld's results, whose successes are also used. Each must be named after a task
    in `tasks`, hold a `traj.jsonl` of pyautogui or `computer_13` actions, and have scored 1. Pixel
    coordinates are rescaled to the 0 to 999 grid, and comments are stripped, because harnesses keep
    the model's thoughts there. A trajectory is dropped if it computes coordinates, or does more
    than use the mouse and keyboard. OSWorld saves no screenshot before the first action, so its
    rows start at the second.
    """
    fold: bool = True
    """Makes interleaved trajectories from GUI ones that type into a terminal, by turning that
    typing into direct commands. A `cd` or `export` carries over, but tab completion and history
    keys are not folded.
    """
    mix: Mix = Mix()
    size: int | None = Field(None, ge=1)
    """The most trajectories to keep. By default, as many as the mix allows."""
    seed: int = 0
    """Decides which trajectories are kept. Each task gives one before any gives a second."""

    @property
    def weights(self) -> dict[Kind, float]:
        """The mix, without the kinds that the student's mode forbids."""
        kinds = [kind for kind, mode in MODES.items() if self.agent.mode in ("hybrid", mode)]
        return {kind: weight for kind in kinds if (weight := getattr(self.mix, kind))}

    @model_validator(mode="after")
    def _can_make_rows(self) -> Self:
        if not can_be_student(self.agent):
            raise ValueError("the student is agent=hybrid, gui or cli, with no agent.interface")
        if not self.weights:
            raise ValueError(f"mix: every kind that agent={self.agent.mode} could learn is at 0")
        if not (self.samples or self.runs or self.results):
            raise ValueError("samples=0 asks no teacher, so give runs or results")
        return self
