"""Groups are numbered, and a number alone decides a group's key, its task and whether it is kept.

So a trainer that resumes asks for the same groups again, and the farm runs none of them twice.
"""

import math
import random
import re
from fractions import Fraction

from pydantic import Field

from deskfarm.core.advantages import RewardSpec
from deskfarm.core.model import Model


class RolloutSpec(Model):
    """How rollouts are grouped, rewarded and kept. Up to `staleness` + 1 batches are under way at
    once, and desktops beyond those stay idle.
    """

    groups: int = Field(8, ge=1)
    """The number of groups in a batch."""
    group_size: int = Field(8, ge=2)
    """The number of episodes in a group, which are all of one task."""
    staleness: int = Field(2, ge=0)
    """How many weight versions old a group's oldest call may be before the group is dropped. With
    0, desktops wait for each update.
    """
    reward: RewardSpec = RewardSpec()
    retries: int = Field(2, ge=0)
    """How many times a failed episode is replaced before its group goes on without it."""
    patience: int = Field(64, ge=1)
    """Training stops when this many groups in a row had nothing to learn from."""
    keep: float = Field(0.05, ge=0, le=1)
    """The share of groups whose trajectories stay in the store. Every result stays."""
    seed: int = 0
    """Decides the order of the tasks. Each pass takes every task once."""
    shuffle: bool = Field(True, exclude_if=bool)
    """With `false`, each pass takes the tasks in the order given, which for `train` is that of
    their ids. That suits a curriculum, or small batches that must each hold every kind of task.
    """


class Position(Model):
    """How far training has come. Its size does not grow with the run."""

    next: int = Field(0, ge=0)
    """The number of the first group that has not been requested."""
    pending: dict[int, int] = Field(default_factory=dict)
    """The earlier groups that are yet to be used or dropped, each with the version that requested
    it.
    """
    version: int = 0
    """The version of the weights that took the last batch."""
    settled: int = Field(0, ge=0)
    """Retention has been applied to every group before this one."""

    def is_consumed(self, number: int) -> bool:
        return number < self.next and number not in self.pending


def key_of(number: int) -> str:
    return f"group-{number:06d}"


def number_of(key: str) -> int | None:
    """None for a group that someone else added to the run."""
    found = re.fullmatch(r"group-([0-9]{6})", key)
    return int(found[1]) if found else None


def task_of(number: int, tasks: int, seed: int | None) -> int:
    """Each pass over the tasks takes every one once, in an order of its own if there is a seed."""
    epoch, place = divmod(number, tasks)
    if seed is None:
        return place
    return random.Random(f"{seed}/{epoch}").sample(range(tasks), tasks)[place]


def is_kept(number: int, share: float) -> bool:
    """Evenly spaced, so that every stretch of training leaves its share of examples."""
    exact = Fraction(str(share))
    return math.ceil((number + 1) * exact) > math.ceil(number * exact)
