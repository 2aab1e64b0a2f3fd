import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.coverage import CASES, METHODS, coverage
from deskfarm.analysis.estimates import holm, mean_interval, pass_at, sign_flip_p


def bounds(interval):
    return interval.low, interval.high


@pytest.mark.parametrize(("wins", "tasks"), [(1, 1), (0, 20), (1, 29), (15, 148), (21, 27)])
def test_on_zeros_and_ones_the_interval_is_clopper_and_pearson_s(wins, tasks):
    expected = stats.binomtest(wins, tasks).proportion_ci(method="exact")
    found = mean_interval([(1, 1)] * wins + [(0, 1)] * (tasks - wins))
    assert bounds(found) == pytest.approx(tuple(expected), abs=0.002)


def test_repeating_a_task_with_the_same_outcome_adds_no_certainty():
    once, often = ([(n, n)] * 4 + [(0, n)] * 6 for n in (1, 16))
    assert bounds(mean_interval(often)) == pytest.approx(bounds(mean_interval(once)))


def test_equal_scores_leave_room_for_a_task_that_was_not_drawn():
    unseen = 1 - 0.025 ** (1 / 10)
    expected = (0.9 - 0.9 * unseen, 0.9 + 0.1 * unseen)
    assert bounds(mean_interval([(0.9, 1)] * 10)) == pytest.approx(expected, abs=0.002)
    assert bounds(mean_interval([(0, 1)] * 10, -1)) == pytest.approx((-unseen, unseen), abs=0.002)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_interval_covers_the_truth_on_few_tasks(case):
    covered, _ = coverage(case, METHODS["ours"], tasks=8, trials=150)
    assert covered >= 0.95


def test_the_simulation_catches_an_interval_that_is_too_narrow():
    found = [coverage(case, METHODS["bootstrap"], tasks=8, trials=150)[0] for case in CASES]
    assert max(found) < 0.95
    assert min(found) < 0.6


def test_on_many_tasks_it_is_hardly_wider_than_scipy_s_bootstrap():
    generator = np.random.default_rng(2)
    counts = generator.integers(1, 5, size=400)
    totals = counts * generator.beta(0.5, 0.8, size=400)
    expected = stats.bootstrap(
        (totals, counts),
        lambda totals, counts, axis: totals.sum(axis) / counts.sum(axis),
        paired=True,
        method="percentile",
        rng=generator,
    ).confidence_interval
    found = mean_interval(list(zip(totals, counts, strict=True)))
    assert bounds(found) == pytest.approx(tuple(expected), abs=0.005)


@pytest.mark.parametrize(
    "differences", [[1, 1], [1] * 8 + [-1] * 2 + [0] * 2, [0.5, 0.25, -0.25, 1, 0.75, 0, 0.5]]
)
def test_the_sign_flip_test_agrees_with_scipy_s_exact_one(differences):
    exact = stats.permutation_test((differences,), np.mean, permutation_type="samples").pvalue
    assert sign_flip_p(differences) == pytest.approx(exact, abs=0.012)


def test_holm_s_correction_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.integers(1, 40), st.data())
def test_pass_at_k_is_the_chance_that_a_draw_holds_a_success(samples, data):
    wins, k = data.draw(st.integers(0, samples)), data.draw(st.integers(1, samples))
    expected = 1 - math.comb(samples - wins, k) / math.comb(samples, k)
    assert pass_at(k, [(wins, samples), (0, k - 1)]) == pytest.approx(expected)
