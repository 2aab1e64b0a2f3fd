"""A member of the population, as the job stores it and the viewer reads it."""

from statistics import fmean
from typing import Literal, Self

from pydantic import Field

from deskfarm.core.model import Record

Operator = Literal["seed", "mutation", "crossover"]

Status = Literal["building", "checking", "evaluating", "evaluated", "broken", "unchanged", "failed"]
"""The first three are under way. `broken` is the child's fault, and `failed` the farm's."""

FIRST_RUN = 0
"""The key in `Variant.scores` of the first validation run, which every variant gets."""


class BrokenVariant(Exception):
    """A Builder left a variant that cannot be used. The message gives the cause."""


def variant_id(step: int) -> str:
    return f"v{step}"


SEED = variant_id(0)


class Variant(Record):
    id: str
    step: int
    parents: list[str] = Field(default_factory=list)
    """The variant starts as a copy of its first parent."""
    operator: Operator
    status: Status
    error: str | None = None
    summary: str | None = None
    """The Builder's own description of its changes."""
    commit: str | None = None
    """The git commit, or None while the variant has no repository."""
    tools: list[str] = Field(default_factory=list)
    """The tools that the check found, as `module.function`."""
    scores: dict[int, float] = Field(default_factory=dict)
    """The mean partial score of each validation run. A re-run's key is the step before it."""
    score: float | None = None
    """The mean of `scores`."""
    runs: dict[str, str] = Field(default_factory=dict)
    """Run names by purpose: `build`, `check`, `train`, `validation` and `rerun-STEP`."""

    @classmethod
    def new(cls, step: int, parents: list[str]) -> Self:
        operators: tuple[Operator, ...] = ("seed", "mutation", "crossover")
        operator = operators[len(parents)]
        return cls(
            id=variant_id(step), step=step, parents=parents, operator=operator, status="building"
        )

    @property
    def is_under_way(self) -> bool:
        return self.status in ("building", "checking", "evaluating")

    @property
    def origin(self) -> str:
        return f"{self.operator} of {' and '.join(self.parents)}" if self.parents else self.operator

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def with_score(self, key: int, score: float) -> Self:
        scores = {**self.scores, key: score}
        return self.replace(scores=scores, score=fmean(scores.values()))
