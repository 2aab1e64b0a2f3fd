"""What a batch says of training."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Self

from deskfarm.core.model import Model
from deskfarm.training.rollouts.window import Spent


class Figures(Model):
    """Of every group since the last batch, the dropped ones included.

    Those that were used would flatter a weak model and slight a strong one: they are the groups
    that it neither always fails nor always solves.
    """

    episodes: int
    reward: float
    success_rate: float
    """With each episode that was left without a score as 0."""
    success_rate_high: float
    """With each as 1."""
    steps: float
    """Of an episode."""
    cli_share: float | None
    """Of the steps that ran a command, if any did."""
    error_rate: float | None
    """Of the CLI steps, if there were any."""
    staleness: float
    """The mean age, in versions, of the groups that were used."""
    dropped_equal: int
    dropped_stale: int
    dropped_failed: int
    """Groups with fewer than two scored episodes."""
    replaced: int
    """Episodes that failed and were run again."""
    waited: float
    """Seconds that the trainer waited for the batch."""

    @classmethod
    def of(cls, spent: Sequence[Spent], waited: float) -> Self:
        results = [result for each in spent for result in each.group.results]
        succeeded = sum(result.succeeded for result in results)
        unscored = sum(len(each.group.failures) for each in spent)
        fates = Counter(each.fate for each in spent)
        executed = sum(result.executed_steps for result in results)
        cli = sum(result.cli_steps for result in results)
        return cls(
            episodes=len(results),
            reward=fmean(reward for each in spent for reward in each.group.rewards),
            success_rate=succeeded / (len(results) + unscored),
            success_rate_high=(succeeded + unscored) / (len(results) + unscored),
            steps=fmean(result.step_count for result in results),
            cli_share=cli / executed if executed else None,
            error_rate=sum(result.failed_cli_steps for result in results) / cli if cli else None,
            staleness=fmean(each.age for each in spent if each.fate == "used"),
            dropped_equal=fates["equal"],
            dropped_stale=fates["stale"],
            dropped_failed=fates["failed"],
            replaced=sum(each.group.replaced for each in spent),
            waited=waited,
        )

    def points(self) -> dict[str, float]:
        """Those that have a value, as `job.record` takes them."""
        return self.model_dump(exclude_none=True)
