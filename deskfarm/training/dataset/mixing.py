"""Decides how many trajectories of each kind go into a data set, and which ones."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest

from deskfarm.training.dataset.trajectory import Kind


@dataclass(frozen=True, slots=True)
class Kept:
    """What memory holds of a trajectory, whose steps stay on disk until its rows are written."""

    source: str
    task_id: str
    place: int
    rows: int
    cli_rows: int


def quotas(
    weights: Mapping[Kind, float], available: Mapping[Kind, int], most: int | None = None
) -> dict[Kind, int]:
    """The largest counts in these ratios, to the nearest trajectory, that total at most `most`."""
    total = sum(map(Fraction, weights.values()))
    shares = {kind: Fraction(weight) / total for kind, weight in weights.items()}
    size = math.floor(min(available[kind] / share for kind, share in shares.items()))
    size = min(size, most or size)
    counts = {kind: math.floor(size * share) for kind, share in shares.items()}
    by_remainder = sorted(shares, key=lambda kind: counts[kind] - size * shares[kind])
    for kind in by_remainder[: size - sum(counts.values())]:
        counts[kind] += 1
    return counts


def choose(trajectories: Sequence[Kept], count: int, seed: int) -> list[Kept]:
    """Chooses at random, but takes one from each task before a second from any.

    Otherwise easy tasks, which succeed most often, would fill the data set.
    """
    shuffled = sorted(trajectories, key=lambda trajectory: trajectory.source)
    random.Random(seed).shuffle(shuffled)
    by_task = defaultdict(list)
    for trajectory in shuffled:
        by_task[trajectory.task_id].append(trajectory)
    return [each for turn in zip_longest(*by_task.values()) for each in turn if each][:count]
