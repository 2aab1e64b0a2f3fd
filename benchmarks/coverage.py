"""How often a 95% interval holds the true mean, on made-up tasks whose mean is known.

python -m benchmarks.coverage [TRIALS]

It draws 1,000 suites for each of nine distributions of scores and differences, so a coverage has a
standard error of about 0.7 points. On 10 tasks, the percentile bootstrap and Student's t do worst
for a success rate of 3%, and for scores of 0.9 with 7% zeros. Wilson's interval does worst for a 3%
rate on 5 tasks, and for 10 tasks of 16 samples.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import stats

from deskfarm.analysis.estimates import mean_interval
from deskfarm.cli.document import Heading, Table, render

Means = NDArray[np.float64]
"""One for each task."""

SIZES = (5, 10, 20, 100)


@dataclass(frozen=True)
class Case:
    name: str
    mean: float
    draw: Callable[[Generator, int], Means]
    samples: int = 1
    least: float = 0


def _mixture(name: str, chances: dict[float, float], least: float = 0) -> Case:
    values, shares = list(chances), list(chances.values())
    return Case(name, np.dot(values, shares), lambda g, n: g.choice(values, n, p=shares), 1, least)


def _checkpoints(generator: Generator, tasks: int) -> Means:
    """Four samples, each the share of five checkpoints that it passed."""
    return generator.binomial(4 * 5, generator.beta(0.3, 1.2, tasks)) / (4 * 5)


def _attempts(generator: Generator, tasks: int) -> Means:
    """Most tasks are a coin toss, and one in eight is never solved."""
    return generator.binomial(16, 0.5 * (generator.random(tasks) > 1 / 8)) / 16


def _gains(generator: Generator, tasks: int) -> Means:
    chance = generator.beta(0.3, 0.7, tasks)
    return (generator.binomial(4, 0.1 + 0.9 * chance) - generator.binomial(4, chance)) / 4


CASES = [
    Case("Partial, uniform", 0.5, lambda g, n: g.random(n)),
    Case("Partial, skewed", 0.1, lambda g, n: g.beta(0.2, 1.8, n)),
    _mixture("Partial, nearly constant", {0.9: 0.93, 0: 0.07}),
    Case("Partial, 4 samples", 0.2, _checkpoints, samples=4),
    _mixture("Success, 3%", {1: 0.03, 0: 0.97}),
    _mixture("Success, 50%", {1: 0.5, 0: 0.5}),
    Case("Success, 16 samples", 0.5 * 7 / 8, _attempts, samples=16),
    _mixture("Difference, rare", {1: 0.08, -1: 0.02, 0: 0.9}, least=-1),
    Case("Difference, 4 samples", 0.1 * 0.7, _gains, samples=4, least=-1),
]


def _ours(means: Means, case: Case) -> tuple[float, float]:
    found = mean_interval([(mean * case.samples, case.samples) for mean in means], case.least)
    assert found
    return found.low, found.high


def _bootstrap(means: Means, case: Case) -> tuple[float, float]:
    resampled = np.random.default_rng(0).choice(means, (2000, len(means))).mean(axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return low, high


def _student(means: Means, case: Case) -> tuple[float, float]:
    reach = stats.t.ppf(0.975, len(means) - 1) * means.std(ddof=1) / len(means) ** 0.5
    return max(case.least, means.mean() - reach), min(1, means.mean() + reach)


def _wilson(means: Means, case: Case) -> tuple[float, float]:
    """On as many independent episodes as would vary as much as the tasks do."""
    rate, variance, z = means.mean(), means.var() / len(means), stats.norm.ppf(0.975)
    n = min(len(means) * case.samples, rate * (1 - rate) / variance) if variance else len(means)
    centre, reach = rate + z**2 / (2 * n), z * (rate * (1 - rate) / n + (z / n) ** 2 / 4) ** 0.5
    return (centre - reach) / (1 + z**2 / n), (centre + reach) / (1 + z**2 / n)


Method = Callable[[Means, Case], tuple[float, float]]
METHODS: dict[str, Method] = {
    "ours": _ours,
    "bootstrap": _bootstrap,
    "Student": _student,
    "Wilson": _wilson,
}


def coverage(case: Case, method: Method, tasks: int, trials: int) -> tuple[float, float]:
    """The share of the intervals that hold the true mean, and their mean width."""
    generator = np.random.default_rng(tasks)
    low, high = np.array([method(case.draw(generator, tasks), case) for _ in range(trials)]).T
    return np.mean((low <= case.mean) & (case.mean <= high)), np.mean(high - low)


def main(trials: int = 1000) -> None:
    for name, method in METHODS.items():
        cases = [case for case in CASES if name != "Wilson" or case.name.startswith("Success")]
        rows = [
            [case.name]
            + ["{:.1%} ({:.2f})".format(*coverage(case, method, n, trials)) for n in SIZES]
            for case in cases
        ]
        table = Table(["Scores", *(f">{n} tasks" for n in SIZES)], rows)
        render([Heading(f"{name}: coverage (mean width)"), table], markdown=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
