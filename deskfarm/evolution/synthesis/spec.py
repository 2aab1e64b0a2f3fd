"""The settings of `deskfarm synthesize`."""

from collections.abc import Collection
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from deskfarm.core.driving import DrivingSpec
from deskfarm.core.sampling import Sampling
from deskfarm.core.spec import PolicySpec, TasksSpec
from deskfarm.evolution.synthesis.overlap import OverlapSpec


class SynthesizeSpec(DrivingSpec):
    """`policy` and `agent` are those of the model that writes the tasks.

    The output's `rejections.jsonl` gives one of these reasons for each task that was not accepted:

    - `nothing_written`: the writer left no task.
    - `invalid`: the task does not load, is infeasible, or needs a download or the network.
    - `instruction` or `file`: it rewords a held-out task, or shares a file with one.
    - `trial`: it fails `deskfarm tasks check`.
    - `repeat`: it repeats an accepted task.
    """

    ADJUSTABLE: ClassVar[Collection[str]] = (
        *DrivingSpec.ADJUSTABLE,
        *("count", "rounds"),
        *("validation", "test"),  # These may move, since the job compares their content.
    )

    policy: PolicySpec = PolicySpec(default_sampling=Sampling(temperature=1))
    """The model that writes the tasks. Its default temperature is 1."""
    validation: TasksSpec = TasksSpec()
    """Held-out tasks, which no new task may overlap. No desktop or model is sent them, and nor is
    the farm, except with `--cluster`.
    """
    test: TasksSpec = TasksSpec()
    """More held-out tasks, which are treated in the same way."""
    descriptions: Path | None = None
    """A folder with a `.md` or `.txt` page for each application, in place of those of the base
    image. A page says what the application is for, and how scripts make and read its files. Its
    name becomes its tasks' domain.
    """
    applications: list[str] | None = Field(None, min_length=1)
    """Writes tasks for only these applications, as in `[libreoffice_calc,os]`."""
    count: int = Field(30, ge=1, le=100_000)
    """The number of tasks to end up with, spread evenly over the applications."""
    per_episode: int = Field(3, ge=1, le=20)
    """The number of tasks that one episode is told to write."""
    rounds: int = Field(5, ge=1)
    """The most rounds of writing and checking. Each makes up for the last one's rejections."""
    overlap: OverlapSpec = OverlapSpec()
    """The check that a new instruction does not reword a held-out one."""
    repeat_threshold: float = Field(0.9, gt=0, le=1)
    """The similarity from which an instruction counts as a repeat of an accepted one."""
    seed: int = 0
    """Decides the scenarios and the sorts of work that the writers are given."""

    @model_validator(mode="after")
    def _can_write_and_check(self) -> Self:
        if not self.policy.is_model:
            raise ValueError("a model writes the tasks: add policy=openai or policy=vllm")
        if self.agent.mode == "gui":
            raise ValueError("the writer makes files, so it needs agent=hybrid, cli or code")
        for key in ("validation", "test"):
            if getattr(self, key) == TasksSpec():
                raise ValueError(f"give {key}.path, or {key}.ids for tasks of the starter suite")
        return self
