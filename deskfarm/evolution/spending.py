"""What an evolution has spent, and whether that has reached a cap. Nothing here does I/O."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import Field

from deskfarm.core.model import Model, Record
from deskfarm.evolution.spec import EvolveSpec

Purpose = Literal["build", "check", "train", "validation", "rerun", "test"]
Cap = Literal["max_cost", "max_seconds"]


class Spent(Model):
    """What one run, or several together, have used."""

    episodes: int = 0
    cost: float = 0
    """The cost in dollars, including episodes in progress and repeated attempts."""
    desktop_seconds: float = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(**{key: value + getattr(other, key) for key, value in self})


class Spending(Record):
    """The job's spending is stored with it, so that the caps hold across restarts."""

    seconds: float = 0
    width: int = 1
    """The peak concurrency: the most episodes that were seen to run at once."""
    runs: dict[Purpose, dict[str, Spent]] = Field(default_factory=dict)

    def spent(self, purposes: Collection[Purpose] | None = None) -> Spent:
        chosen = (runs for key, runs in self.runs.items() if purposes is None or key in purposes)
        return sum((spent for runs in chosen for spent in runs.values()), Spent())

    def with_run(self, purpose: Purpose, run: str, spent: Spent) -> Self:
        """A run's cost never falls here, though a resumed run may forget its lost attempts."""
        runs = self.runs.get(purpose, {})
        spent = spent.model_copy(update={"cost": max(spent.cost, runs.get(run, spent).cost)})
        return self.model_copy(update={"runs": {**self.runs, purpose: {**runs, run: spent}}})


def cap_reached(spec: EvolveSpec, cost: float, seconds: float) -> Cap | None:
    if spec.max_cost is not None and cost >= spec.max_cost:
        return "max_cost"
    return "max_seconds" if spec.max_seconds is not None and seconds >= spec.max_seconds else None
