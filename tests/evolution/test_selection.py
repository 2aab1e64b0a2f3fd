import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.evolution.selection import (
    Schedule,
    Window,
    choose_parents,
    choose_winner,
    leaders,
    tournament,
)
from deskfarm.evolution.variant import Variant

SCORES = st.lists(st.sampled_from([0, 0.25, 0.5, 1]), min_size=1, max_size=8)
SCHEDULES = st.builds(Schedule, st.integers(1, 6), st.integers(1, 6))


def fitness_of(scores):
    return {f"v{step}": score for step, score in enumerate(scores)}


def evaluated(step, first, reruns=None):
    return Variant.new(step, []).replace(status="evaluated", scores={0: first, **(reruns or {})})


def shares(fitness):
    wins = Counter(tournament(fitness, random.Random(seed)) for seed in range(3000))
    return [wins[variant] / 3000 for variant in fitness]


def test_a_tournament_favours_by_rank_and_never_picks_the_least_fit():
    assert shares(fitness_of([0.1, 0.9, 0.2, 0.3])) == pytest.approx(
        [0, 3 / 6, 1 / 6, 2 / 6], abs=0.03
    )


def test_ties_fall_at_random():
    assert shares(fitness_of([0.5, 0.5, 0.5])) == pytest.approx([1 / 3] * 3, abs=0.03)


@given(SCORES, st.integers(1, 40), st.integers())
def test_even_steps_cross_two_different_parents_once_there_are_two(scores, step, seed):
    parents = choose_parents(fitness_of(scores), step, seed)
    assert len(set(parents)) == len(parents) == (2 if step % 2 == 0 and scores[1:] else 1)
    assert set(parents) <= set(fitness_of(scores))
    assert parents == choose_parents(fitness_of(scores), step, seed)


def test_the_seed_and_the_step_each_change_the_draw():
    equals = fitness_of([0] * 8)
    assert len({choose_parents(equals, 1, seed)[0] for seed in range(60)}) == 8
    assert len({choose_parents(equals, step, 0)[0] for step in range(60)}) == 8


def test_one_child_at_a_time_sees_everything_before_it():
    schedule = Schedule(parallel=1, rerun_every=5)
    assert schedule.for_step(5) == Window(4, ())
    assert schedule.for_step(6) == Window(5, (5,))
    assert schedule.for_round(10) == Window(10, (5,))


@given(SCHEDULES, st.integers(1, 40))
def test_exactly_so_many_children_can_be_under_way(schedule, step):
    window = schedule.for_step(step)
    assert step - window.last_step == min(step, schedule.parallel)
    assert all(after <= window.last_step for after in window.rounds)


@given(SCHEDULES, st.integers(1, 20), st.randoms(use_true_random=False))
def test_what_has_finished_early_changes_no_choice(schedule, step, rng):
    window, rounds = schedule.for_step(step), schedule.rounds(20)
    everything = [
        evaluated(n, rng.random(), {after: rng.random() for after in rounds if after >= n})
        for n in range(21)
    ]
    waited_for = [
        variant.replace(
            scores={k: v for k, v in variant.scores.items() if k in (0, *window.rounds)}
        )
        for variant in everything[: window.last_step + 1]
    ]
    rng.shuffle(everything)
    assert list(window.fitness(everything).items()) == list(window.fitness(waited_for).items())


@pytest.mark.parametrize("status", ["broken", "unchanged", "failed", "evaluating"])
def test_only_an_evaluated_variant_is_a_parent_or_wins(status):
    population = [evaluated(0, 0), evaluated(1, 1).replace(status=status)]
    assert Window(1, ()).fitness(population) == {"v0": 0}
    assert choose_winner(population, Window(1, ()), top=3) == "v0"


def test_reruns_are_averaged_with_the_first_run():
    assert Window(9, (5,)).fitness([evaluated(0, 1, {5: 0.5, 7: 0})]) == {"v0": 0.75}


def test_of_equals_the_older_leads():
    assert leaders(fitness_of([0.5, 1, 0.5, 1]), 3) == ["v1", "v3", "v0"]


def test_a_lucky_leader_loses_after_its_rerun_but_not_to_one_that_had_none():
    population = [evaluated(0, 0.7), evaluated(1, 1, {2: 0}), evaluated(2, 0.8, {2: 0.4})]
    assert choose_winner(population, Window(2, ()), top=2) == "v2"


def test_without_reruns_the_fittest_wins():
    assert choose_winner([evaluated(0, 0.2), evaluated(1, 0.3)], Window(1, ()), top=0) == "v1"
