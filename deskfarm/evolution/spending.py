"""What an evolution has spent, and whether that has reached a cap. Nothing here does I/O."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import Field

from deskfarm.core.model import Model, Record
from deskfarm.evolution.spec import EvolveSpec

Purpose = Literal["build", "check", "train", "validation", "rerun", "test"]
Cap = Literal["max_cost", "max_seconds"]


class Spent(Model):
    """On one run, or on several."""

    episodes: int = 0
    cost: float = 0
    """Dollars, episodes under way and repeated attempts included."""
    desktop_seconds: float = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(**{key: value + getattr(other, key) for key, value in self})


class Account(Record):
    """Kept with the job, so that its caps hold over all its starts."""

    seconds: float = 0
    width: int = 1
    """The most episodes that were seen to run at once."""
    runs: dict[Purpose, dict[str, Spent]] = Field(default_factory=dict)

    def spent(self, purposes: Collection[Purpose] | None = None) -> Spent:
        chosen = (runs for key, runs in self.runs.items() if purposes is None or key in purposes)
        return sum((spent for runs in chosen for spent in runs.values()), Spent())

    def noting(self, purpose: Purpose, run: str, spent: Spent) -> Self:
        """The account of a run that is old enough may know of more than the run itself does."""
        runs = self.runs.get(purpose, {})
        spent = spent.model_copy(update={"cost": max(spent.cost, runs.get(run, spent).cost)})
        return self.model_copy(update={"runs": {**self.runs, purpose: {**runs, run: spent}}})


def cap_reached(spec: EvolveSpec, cost: float, seconds: float) -> Cap | None:
    if spec.max_cost is not None and cost >= spec.max_cost:
        return "max_cost"
    return "max_seconds" if spec.max_seconds is not None and seconds >= spec.max_seconds else None
