"""One run minus another, task by task, and what the episodes with no score could make of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from deskfarm.analysis.estimates import (
    CONFIDENCE,
    Interval,
    holm,
    mean_interval,
    score_range,
    sign_flip_p,
)
from deskfarm.analysis.summary import TaskScores
from deskfarm.core.model import Model

ByTask = NDArray[np.float64]
"""A row for each task, with its success and its partial score."""

Margin = tuple[float, float]
"""In success, and then in partial score, which breaks a tie."""


class Change(Model):
    task_id: str
    before: float
    after: float
    before_range: Interval | None = None
    """With the task's samples that have no score as 0, and as 1."""
    after_range: Interval | None = None


class Difference(Model):
    """One run minus another, as a mean over the tasks that both scored."""

    against: str
    tasks: int
    success: float | None
    success_interval: Interval | None
    partial: float | None
    partial_interval: Interval | None
    success_range: Interval | None = None
    """Over all their tasks, with each episode that has no score at its worst, and at its best."""
    partial_range: Interval | None = None
    p_value: float
    """Of `success`, allowing for how many runs were compared."""
    is_real: bool
    """Whether the difference in success is more than chance, all through `success_range` too."""
    could_change: bool = False
    """Whether the episodes with no score could change which run leads, or if that is real."""
    regressed: list[Change]
    """By partial score, the worst first."""
    improved: list[Change]


@dataclass(frozen=True, eq=False)
class Scores:
    """A run's means for each task, in the order of their ids."""

    name: str
    tasks: list[tuple[str, TaskScores]]
    scored: ByTask
    """NaN where a task has no score."""
    worst: ByTask
    best: ByTask

    @classmethod
    def of(cls, name: str, by_task: Mapping[str, TaskScores]) -> Self:
        tasks = sorted(by_task.items())
        sums = np.array([(task.succeeded, task.total) for _, task in tasks], float)
        scored = np.array([[task.scored or np.nan] for _, task in tasks])
        unscored = np.array([[task.unscored] for _, task in tasks])
        episodes = np.array([[task.episodes] for _, task in tasks])
        return cls(name, tasks, sums / scored, sums / episodes, (sums + unscored) / episodes)


@dataclass(frozen=True)
class _Estimate:
    """A difference, under one assumption about the episodes with no score."""

    margin: Margin
    interval: Interval | None
    p_value: float

    @property
    def real_sign(self) -> int:
        """0 if it could be chance. The interval and the test must agree."""
        if self.interval is None or self.p_value >= 1 - CONFIDENCE:
            return 0
        return (self.interval.low > 0) - (self.interval.high < 0)


def margin(new: Scores, old: Scores) -> Margin:
    """On the tasks that both scored. With none, they are level."""
    return _mean(_paired(new, old))


def is_order_open(new: Scores, old: Scores) -> bool:
    """Whether the episodes with no score could change which of the two leads."""
    margins = map(_mean, _cases(new, old))
    return len({(each > (0, 0), each < (0, 0)) for each in margins}) > 1


def differences(pairs: Sequence[tuple[Scores, Scores]], tried: int = 1) -> list[Difference]:
    """The first of each pair minus the second. Each was picked as the largest of `tried`."""
    by_case = zip(*(_cases(new, old) for new, old in pairs), strict=True)
    by_pair = zip(*(_estimates(case, tried) for case in by_case), strict=True)
    return [
        _difference(new, old, estimates)
        for (new, old), estimates in zip(pairs, by_pair, strict=True)
    ]


def _paired(new: Scores, old: Scores) -> ByTask:
    gains = new.scored - old.scored
    return gains[~np.isnan(gains[:, 0])]


def _cases(new: Scores, old: Scores) -> tuple[ByTask, ByTask, ByTask]:
    """The gains on the tasks that both scored, and on all tasks at their worst and their best."""
    return _paired(new, old), new.worst - old.best, new.best - old.worst


def _mean(gains: ByTask) -> Margin:
    # Rounded, so that equal means tie whatever the order of their terms.
    success, partial = gains.mean(axis=0).round(12).tolist() if len(gains) else (0, 0)
    return success + 0.0, partial + 0.0


def _interval(gains: NDArray[np.float64]) -> Interval | None:
    return mean_interval([(gain, 1) for gain in gains.tolist()], least=-1)


def _estimates(compared: Sequence[ByTask], tried: int) -> list[_Estimate]:
    p_values = holm([sign_flip_p(gains[:, 0].tolist()) for gains in compared])
    return [
        _Estimate(_mean(gains), _interval(gains[:, 0]), min(1, tried * p_value))
        for gains, p_value in zip(compared, p_values, strict=True)
    ]


def _difference(new: Scores, old: Scores, estimates: Sequence[_Estimate]) -> Difference:
    paired, worst, best = estimates
    gains, changes = _paired(new, old), _changes(new, old)
    signs = {estimate.real_sign for estimate in estimates}
    return Difference(
        against=old.name,
        tasks=len(gains),
        success=paired.margin[0] if len(gains) else None,
        success_interval=paired.interval,
        partial=paired.margin[1] if len(gains) else None,
        partial_interval=_interval(gains[:, 1]),
        success_range=Interval(low=worst.margin[0], high=best.margin[0]),
        partial_range=Interval(low=worst.margin[1], high=best.margin[1]),
        p_value=paired.p_value,
        is_real=signs in ({1}, {-1}),
        could_change=len(signs) > 1 or is_order_open(new, old),
        regressed=[change for change in changes if change.after < change.before],
        improved=[change for change in changes if change.after > change.before],
    )


def _changes(new: Scores, old: Scores) -> list[Change]:
    changes = [
        Change(
            task_id=task,
            before=before.total / before.scored,
            after=after.total / after.scored,
            before_range=score_range(before.total, before.scored, before.episodes),
            after_range=score_range(after.total, after.scored, after.episodes),
        )
        for (task, before), (_, after), gain in zip(
            old.tasks, new.tasks, (new.scored - old.scored)[:, 1], strict=True
        )
        if abs(gain) > 1e-9
    ]
    return sorted(changes, key=lambda change: -abs(change.after - change.before))
