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
    """`policy` and `agent` are the writer's."""

    ADJUSTABLE: ClassVar[Collection[str]] = (
        *DrivingSpec.ADJUSTABLE,
        *("count", "rounds"),
        *("validation", "test"),  # Where they lay. The job compares their content instead.
    )

    policy: PolicySpec = PolicySpec(default_sampling=Sampling(temperature=1))
    validation: TasksSpec = TasksSpec()
    test: TasksSpec = TasksSpec()
    descriptions: Path | None = None
    """A folder with a page for each application, in place of those of the base image."""
    applications: list[str] | None = Field(None, min_length=1)
    """Write for only these."""
    count: int = Field(30, ge=1, le=100_000)
    """Tasks to end up with."""
    per_episode: int = Field(3, ge=1, le=20)
    """Tasks that one episode is asked for."""
    rounds: int = Field(5, ge=1)
    """The most rounds of writing and checking. Each makes up for the last one's rejections."""
    overlap: OverlapSpec = OverlapSpec()
    repeat_threshold: float = Field(0.9, gt=0, le=1)
    """The similarity from which an instruction repeats one that was accepted before."""
    seed: int = 0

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
