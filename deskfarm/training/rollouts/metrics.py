"""The metrics of a batch of rollouts. Their names are those of the job's curves."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Self

from deskfarm.core.model import Model
from deskfarm.training.rollouts.buffer import ConsumedGroup


class BatchMetrics(Model):
    """The metrics of every group since the last batch, including the dropped ones.

    The used groups alone would flatter a weak model and slight a strong one, because they are the
    groups that the model neither always fails nor always solves.
    """

    episodes: int
    """The number of scored episodes."""
    reward: float
    """The mean reward of the scored episodes."""
    success_rate: float
    """The success rate, counting each unscored episode as a failure."""
    success_rate_high: float
    """The success rate, counting each unscored episode as a success."""
    steps: float
    """The mean number of steps in an episode."""
    cli_share: float | None
    """The share of CLI steps among the steps that ran a command, if any did."""
    error_rate: float | None
    """The share of CLI steps that failed, if there were any."""
    staleness: float
    """The mean age, in versions, of the groups that were used."""
    dropped_equal: int
    """The number of groups dropped because their rewards were all equal."""
    dropped_stale: int
    """The number of groups dropped because they were too many versions old."""
    dropped_failed: int
    """The number of groups dropped because fewer than two episodes were scored."""
    replaced: int
    """The number of episodes that failed and were run again."""
    waited: float
    """The seconds that the trainer waited for the batch."""

    @classmethod
    def of(cls, consumed: Sequence[ConsumedGroup], waited: float) -> Self:
        results = [result for each in consumed for result in each.group.results]
        succeeded = sum(result.succeeded for result in results)
        unscored = sum(len(each.group.failures) for each in consumed)
        outcomes = Counter(each.outcome for each in consumed)
        executed = sum(result.executed_steps for result in results)
        cli = sum(result.cli_steps for result in results)
        return cls(
            episodes=len(results),
            reward=fmean(reward for each in consumed for reward in each.group.rewards),
            success_rate=succeeded / (len(results) + unscored),
            success_rate_high=(succeeded + unscored) / (len(results) + unscored),
            steps=fmean(result.step_count for result in results),
            cli_share=cli / executed if executed else None,
            error_rate=sum(result.failed_cli_steps for result in results) / cli if cli else None,
            staleness=fmean(each.age for each in consumed if each.outcome == "used"),
            dropped_equal=outcomes["equal"],
            dropped_stale=outcomes["stale"],
            dropped_failed=outcomes["failed"],
            replaced=sum(each.group.replaced for each in consumed),
            waited=waited,
        )

    def points(self) -> dict[str, float]:
        """The metrics that have a value, in the form that `job.record` takes."""
        return self.model_dump(exclude_none=True)
