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
from deskfarm.evolution.variant import FIRST_RUN, Variant
from tests.support.evolution import spec_for


class FakeJob(dict):
    """This has only the methods of a job that a population needs."""

    put = dict.__setitem__

    def list(self, folder):
        return sorted({path.split("/")[1] for path in self if path.startswith(f"{folder}/")})


class FakePipeline:
    """Its scores depend only on the lineage, and `pause` sets its pace."""

    def __init__(self, files, pause, **fields):
        self.spec = spec_for(**{"steps": 16, "reruns": {"every": 4}} | fields)
        self.population, self.runner = Population(files), Runner(self.spec, files)
        self._pause = pause
        if self.population.at(0) is None:
            self.population.save(Variant.new(0, []))

    def complete(self, variant):
        if variant.is_under_way:
            self._pause(variant.step)
            score = random.Random(variant.id + variant.origin).random()
            self.population.save(variant.with_score(FIRST_RUN, score).replace(status="evaluated"))

    def rerun(self, name, after):
        if after not in self.population[name].scores:
            self._pause(None)
            score = random.Random(f"{name}/{after}").random()
            self.population.save(self.population[name].with_score(after, score))


def run_search(files=None, pause=lambda _: None, **fields):
    pipeline = FakePipeline(FakeJob() if files is None else files, pause, **fields)
    with SearchLoop(pipeline, Estimator(pipeline.spec, 1, 1, 1)) as search:
        search.evaluate_seed()
        search.run_steps()
        return search.select_winner(), list(pipeline.population)


@pytest.mark.parametrize("parallel", [1, 3, 4])
def test_one_seed_gives_one_evolution_however_the_timing_falls(parallel):
    expected, rng = run_search(parallel=parallel), random.Random(0)
    for _ in range(3):
        assert (
            run_search(pause=lambda _: time.sleep(rng.random() / 200), parallel=parallel)
            == expected
        )
    assert run_search(parallel=parallel, seed=1) != expected


def test_as_many_children_as_requested_are_under_way_together():
    together = threading.Barrier(4, timeout=60)
    _, population = run_search(pause=lambda step: step and together.wait(), steps=4, parallel=4)
    assert [variant.status for variant in population] == ["evaluated"] * 5


@pytest.mark.parametrize("failing", [0, 3, 9, None])
def test_an_error_stops_it_and_resuming_ends_as_if_there_had_been_none(failing):
    def pause(step):
        if step == failing:
            raise DeskfarmError("the farm is away")

    with pytest.raises(DeskfarmError, match="the farm is away"):
        run_search(files := FakeJob(), pause)
    assert run_search(files) == run_search()


def test_more_steps_go_on_as_if_it_had_not_ended():
    run_search(files := FakeJob(), steps=6)
    assert [v.parents for v in run_search(files)[1]] == [v.parents for v in run_search()[1]]
