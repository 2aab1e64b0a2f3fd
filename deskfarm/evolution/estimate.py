"""What the rest of an evolution will take: assumed at first, then measured. No I/O."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from deskfarm.core.costs import is_priced
from deskfarm.core.model import Model
from deskfarm.core.spec import PolicySpec
from deskfarm.evolution.spec import EvolveSpec
from deskfarm.evolution.spending import Account, Cap, Spent, cap_reached
from deskfarm.evolution.variant import FIRST, Variant

_RUNGS = 4
_INPUT_TOKENS = 20_000
_OUTPUT_TOKENS = 500
_TURN_SECONDS = 10
_WIDTH = 16
_ASSUMED = (
    f"That assumes half of max_steps in each, turns of {_INPUT_TOKENS:,} tokens in, "
    f"{_OUTPUT_TOKENS} out and {_TURN_SECONDS} s, and {_WIDTH} episodes at once."
)


class Estimate(Model):
    """Of what is left, the final table included."""

    builds: int
    episodes: int
    """The agent's, if no child is broken."""
    cost: float
    seconds: float
    is_measured: bool

    def in_words(self, spec: EvolveSpec) -> str:
        has_prices = is_priced(spec.policy) or is_priced(spec.builder_policy)
        cost = f"${self.cost:,.2f}" if has_prices else "an unknown cost (see policy.prices)"
        time = f"{self.seconds / 3600:,.1f} h" if self.seconds > 3600 else f"{self.seconds:.0f} s"
        basis = "That is at the rates measured so far." if self.is_measured else _ASSUMED
        return (
            f"Estimate: {self.builds:,} builds and up to {self.episodes:,} episodes of the agent "
            f"to go, for {cost} and {time}. {basis}"
        )


@dataclass(frozen=True)
class Rate:
    """Of one episode."""

    cost: float
    seconds: float

    @classmethod
    def assumed(cls, policy: PolicySpec, max_steps: int) -> Self:
        return cls(max_steps / 2 * _turn_cost(policy), max_steps / 2 * _TURN_SECONDS)

    @classmethod
    def measured(cls, spent: Spent) -> Self | None:
        if not spent.episodes:
            return None
        return cls(spent.cost / spent.episodes, spent.desktop_seconds / spent.episodes)


@dataclass(frozen=True)
class Estimator:
    spec: EvolveSpec
    train: int
    validation: int
    test: int

    def estimate(self, population: Iterable[Variant], last: int, account: Account) -> Estimate:
        """If `last` is the last step. Work that is under way counts in full."""
        spec, variants = self.spec, list(population)
        left = set(range(last + 1)) - {v.step for v in variants if not v.is_under_way}
        made = {FIRST, *(after for variant in variants for after in variant.scores)}
        rounds = {*spec.schedule.rounds(last), last} - made
        children, each = len(left - {0}), self.train + self.validation
        rerun, table = spec.reruns.top * self.validation, _RUNGS * self.test * spec.test_samples
        episodes = len(left) * each + len(rounds) * rerun + table

        measured = Rate.measured(account.spent(["train", "validation", "rerun"]))
        agent = measured or Rate.assumed(spec.policy, spec.agent.max_steps)
        builder = Rate.measured(account.spent(["build"])) or self._first_builder(measured)

        # What runs one after another. Rounds before the last run beside the children.
        turns, lanes = math.ceil(children / spec.parallel), min(children, spec.parallel)
        batches = [(0 in left) * each, *[lanes * each] * turns, bool(rounds) * rerun, table]
        waves = sum(math.ceil(n / (account.width if measured else _WIDTH)) for n in batches)
        return Estimate(
            builds=children,
            episodes=episodes,
            cost=episodes * agent.cost + children * builder.cost,
            seconds=waves * agent.seconds + turns * builder.seconds,
            is_measured=measured is not None,
        )

    def cap_in_the_way(
        self, population: Iterable[Variant], last: int, account: Account
    ) -> Cap | None:
        """The cap that going on to the step `last`, and then ending, is expected to reach."""
        ahead = self.estimate(population, last, account)
        cost, seconds = account.spent().cost + ahead.cost, account.seconds + ahead.seconds
        return cap_reached(self.spec, cost, seconds)

    def _first_builder(self, agent: Rate | None) -> Rate:
        """Like an episode of the agent at the Builder's prices, where that much is known."""
        spec = self.spec
        assumed = Rate.assumed(spec.builder_policy, spec.builder.max_steps)
        if agent is None:
            return assumed
        if not _turn_cost(spec.policy):
            return Rate(assumed.cost, agent.seconds)
        dearer = _turn_cost(spec.builder_policy) / _turn_cost(spec.policy)
        return Rate(agent.cost * dearer, agent.seconds)


def _turn_cost(policy: PolicySpec) -> float:
    return (_INPUT_TOKENS * policy.prices.input + _OUTPUT_TOKENS * policy.prices.output) / 1e6
