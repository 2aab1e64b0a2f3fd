"""The settings of a job whose work is a few runs of one policy."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from deskfarm.core.jobs import JobSpec
from deskfarm.core.spec import AgentSpec, DesktopSpec, PolicySpec, RunSpec

REPLAY_STEPS = 10_000
"""A step limit that no solution reaches: a replay ends when its solution does."""


class DrivingSpec(JobSpec):
    ADJUSTABLE: ClassVar[Collection[str]] = (
        "concurrency",
        "max_cost",
        *(f"policy.{key}" for key in ("url", "credential", "timeout", "patience")),
    )

    agent: AgentSpec = AgentSpec()
    policy: PolicySpec = PolicySpec()
    desktop: DesktopSpec = DesktopSpec()
    concurrency: int | None = Field(None, ge=1)
    """The most episodes at once in each of the job's runs."""
    max_cost: float | None = Field(None, gt=0)
    """The cap in dollars for the whole job, over all its runs and starts."""

    def run(self, **changes: Any) -> RunSpec:
        """The settings of one of the job's runs."""
        shared = ("agent", "policy", "desktop", "concurrency")
        return RunSpec.checked({key: getattr(self, key) for key in shared} | changes)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        self.run(max_cost=self.max_cost)
        return self
