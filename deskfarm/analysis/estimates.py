"""Intervals and tests. The task is the unit, since samples of one task are not independent.

Random draws are seeded, so the same results always give the same figures.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from statistics import fmean

import numpy as np

from deskfarm.core.model import Model

CONFIDENCE = 0.95
DRAWS = 10_000
_CHEAP_DRAWS = 400_000
"""Where tasks are of few kinds, as with scores of 0 and 1, more draws cost little."""
_BATCH = 500

Cluster = tuple[float, int]
"""One task: the sum of its episodes' values, and their number."""


class Interval(Model):
    low: float
    high: float


def score_range(total: float, scored: int, episodes: int) -> Interval | None:
    """The mean over all episodes, with those that have no score as 0, and as 1."""
    if not episodes:
        return None
    return Interval(low=total / episodes, high=(total + (episodes - scored)) / episodes)


def mean_interval(tasks: Collection[Cluster], least: float = 0) -> Interval | None:
    """Gaffke's interval of the mean over episodes, whose values lie between `least` and 1.

    It is a Bayesian bootstrap with one more task, at the worst value for the lower end and at the
    best for the upper. That task stands for those that a small sample has missed, which a plain
    bootstrap knows nothing of. On zeros and ones it is Clopper and Pearson's interval.
    """
    if not tasks:
        return None
    mean = sum(total for total, _ in tasks) / sum(count for _, count in tasks)
    # Weighing each distinct task once costs the same for 100 tasks as for 100,000.
    kinds = sorted(Counter((round(total / count, 3), count) for total, count in tasks).items())
    low, high = _ends(tuple(kinds), least)
    return Interval(low=max(least, min(low, mean)), high=min(1, max(high, mean)))


@lru_cache(256)
def _ends(kinds: tuple[tuple[tuple[float, int], int], ...], least: float) -> tuple[float, float]:
    """`kinds` says how many tasks have each mean and number of episodes."""
    values, sizes = np.array([kind for kind, _ in kinds]).T
    repeats, terms = [n for _, n in kinds], np.array([values * sizes, sizes]).T
    generator, shape = np.random.default_rng(0), (_BATCH, len(kinds))
    batches = range(max(DRAWS, _CHEAP_DRAWS // max(2, len(kinds)) ** 2) // _BATCH)
    totals, weights = np.concatenate(
        [generator.standard_gamma(repeats, shape) @ terms for _ in batches]
    ).T
    # Most of the noise would come from this one weight, so it takes evenly spaced quantiles.
    unseen = sizes.max() * -np.log((np.arange(len(totals)) + 0.5) / len(totals))
    low = np.quantile((totals + least * unseen) / (weights + unseen), (1 - CONFIDENCE) / 2)
    high = np.quantile((totals + unseen) / (weights + unseen), (1 + CONFIDENCE) / 2)
    return float(low), float(high)


def sign_flip_p(differences: Collection[float]) -> float:
    """How often a sum this far from 0 would come up, were each difference's sign a coin toss."""
    rounded = [round(difference, 3) for difference in differences]
    kinds = sorted(Counter(abs(difference) for difference in rounded if difference).items())
    if not kinds:
        return 1
    sizes, counts = np.array([size for size, _ in kinds]), np.array([n for _, n in kinds])
    generator, observed, as_far = np.random.default_rng(0), abs(sum(rounded)) - 1e-9, 0
    for _ in range(DRAWS // _BATCH):
        heads = generator.binomial(counts, 0.5, (_BATCH, len(kinds)))
        as_far += int((abs((2 * heads - counts) @ sizes) >= observed).sum())
    return (as_far + 1) / (DRAWS + 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, raised so that trying several runs does not buy a lucky one."""
    adjusted, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = min(1, max(floor, (len(p_values) - rank) * p_values[index]))
    return adjusted


def pass_at(k: int, tasks: Collection[Cluster]) -> float | None:
    """The chance that one of k samples succeeds, over the tasks that have k or more."""
    chances = [
        1 - math.prod(max(0, count - wins - drawn) / (count - drawn) for drawn in range(k))
        for wins, count in tasks
        if count >= k
    ]
    return fmean(chances) if chances else None
