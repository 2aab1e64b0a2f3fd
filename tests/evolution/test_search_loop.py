"""The loop's order of work, with made-up scores in place of episodes. See also test_evolve.py."""

import random
import threading
import time

import pytest

from deskfarm.core.errors import DeskfarmError
from deskfarm.evolution.estimate import Estimator
from deskfarm.evolution.population import Population
from deskfarm.evolution.runner import Runner
from deskfarm.evolution.search_loop import SearchLoop
from deskfarm.evolution.variant import FIRST, Variant
from tests.support.evolution import spec_for


class Files(dict):
    """As much of a job as a population needs."""

    put = dict.__setitem__

    def list(self, folder):
        return sorted({path.split("/")[1] for path in self if path.startswith(f"{folder}/")})


class Lottery:
    """A breeder whose scores depend on the lineage alone, and whose pace on `pause`."""

    def __init__(self, files, pause, **fields):
        self.spec = spec_for(**{"steps": 16, "reruns": {"every": 4}} | fields)
        self.population, self.runner = Population(files), Runner(self.spec, files)
        self._pause = pause
        if self.population.at(0) is None:
            self.population.save(Variant.conceived(0, []))

    def rear(self, variant):
        if variant.is_under_way:
            self._pause(variant.step)
            score = random.Random(variant.id + variant.origin).random()
            self.population.save(variant.with_score(FIRST, score).but(status="evaluated"))

    def rerun(self, name, after):
        if after not in self.population[name].scores:
            self._pause(None)
            score = random.Random(f"{name}/{after}").random()
            self.population.save(self.population[name].with_score(after, score))


def grow(files=None, pause=lambda _: None, **fields):
    breeder = Lottery(Files() if files is None else files, pause, **fields)
    with SearchLoop(breeder, Estimator(breeder.spec, 1, 1, 1)) as growth:
        growth.seed()
        growth.breed()
        return growth.conclude(), list(breeder.population)


@pytest.mark.parametrize("parallel", [1, 3, 4])
def test_one_seed_gives_one_evolution_however_the_timing_falls(parallel):
    expected, chance = grow(parallel=parallel), random.Random(0)
    for _ in range(3):
        assert (
            grow(pause=lambda _: time.sleep(chance.random() / 200), parallel=parallel) == expected
        )
    assert grow(parallel=parallel, seed=1) != expected


def test_as_many_children_as_asked_for_are_under_way_together():
    together = threading.Barrier(4, timeout=60)
    _, population = grow(pause=lambda step: step and together.wait(), steps=4, parallel=4)
    assert [variant.status for variant in population] == ["evaluated"] * 5


@pytest.mark.parametrize("failing", [0, 3, 9, None])
def test_an_error_stops_it_and_resuming_ends_as_if_there_had_been_none(failing):
    def pause(step):
        if step == failing:
            raise DeskfarmError("the farm is away")

    with pytest.raises(DeskfarmError, match="the farm is away"):
        grow(files := Files(), pause)
    assert grow(files) == grow()


def test_more_steps_go_on_as_if_it_had_not_ended():
    grow(files := Files(), steps=6)
    assert [v.parents for v in grow(files)[1]] == [v.parents for v in grow()[1]]
