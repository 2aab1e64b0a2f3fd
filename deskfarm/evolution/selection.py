"""Selects the parents, the leaders to re-run and the winner, without I/O or a clock.

What a step may know is fixed by its number, never by what happens to have finished. So one seed
gives one lineage from the same scores, however the timing falls and wherever a job is resumed.
"""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from deskfarm.evolution.variant import FIRST_RUN, Variant

Fitness = dict[str, float]
"""The mean validation score of each variant, oldest first."""


@dataclass(frozen=True)
class Window:
    """The steps and rounds of re-runs whose scores one decision may use."""

    last_step: int
    rounds: tuple[int, ...]
    """The steps after which leaders were run again."""

    def fitness(self, population: Iterable[Variant]) -> Fitness:
        """Only evaluated variants have a fitness."""
        keys = (FIRST_RUN, *self.rounds)
        return {
            # Rounding makes equal means tie, whatever the order of their terms.
            variant.id: round(fmean(variant.scores[k] for k in keys if k in variant.scores), 9)
            for variant in sorted(population, key=lambda variant: variant.step)
            if variant.status == "evaluated" and variant.step <= self.last_step
        }


@dataclass(frozen=True)
class Schedule:
    parallel: int
    rerun_every: int

    def rounds(self, through: int) -> tuple[int, ...]:
        return tuple(range(self.rerun_every, through + 1, self.rerun_every))

    def for_step(self, step: int) -> Window:
        """A step cannot use the scores of steps that may run at the same time.

        A round of re-runs starts when its step has ended, and counts once `parallel - 1` more
        steps have ended, so that no step waits idly for the round.
        """
        last_step = max(0, step - self.parallel)
        return Window(last_step, self.rounds(last_step - (self.parallel - 1)))

    def for_round(self, step: int) -> Window:
        return Window(step, self.rounds(step - 1))


def choose_parents(fitness: Fitness, step: int, seed: int) -> list[str]:
    """Choose one parent for a mutation, or on an even step two for a crossover if possible."""
    rng = random.Random(f"{seed}/{step}")
    first = tournament(fitness, rng)
    others = {variant: score for variant, score in fitness.items() if variant != first}
    return [first, tournament(others, rng)] if step % 2 == 0 and others else [first]


def tournament(fitness: Fitness, rng: random.Random) -> str:
    """Draw two variants and return the fitter. Their random order breaks a tie."""
    return max(rng.sample(list(fitness), min(2, len(fitness))), key=fitness.__getitem__)


def leaders(fitness: Fitness, count: int) -> list[str]:
    """List the fittest first. The older variant wins a tie, so a child must beat the seed."""
    return sorted(fitness, key=lambda variant: -fitness[variant])[:count]


def choose_winner(population: Iterable[Variant], window: Window, top: int) -> str:
    """Return the best of the leaders in `window`, counting their final re-run.

    A re-run tends to lower a leader's mean, which must not favour a variant that had no re-run.
    """
    population = list(population)
    finalists = leaders(window.fitness(population), max(1, top))
    after = Window(window.last_step, (*window.rounds, window.last_step)).fitness(population)
    return leaders({variant: after[variant] for variant in after if variant in finalists}, 1)[0]
