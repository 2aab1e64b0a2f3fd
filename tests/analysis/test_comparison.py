import itertools
import random

import pytest

from deskfarm.analysis.comparison import RunResults, compare
from deskfarm.core.errors import BadInput
from deskfarm.core.spec import RunSpec
from tests.support.results import made_up


def entrant(name, scores, **spec):
    if isinstance(scores, list):
        scores = {f"task-{n}": [score] for n, score in enumerate(scores)}
    return RunResults(name, RunSpec(name=name, **spec), *made_up(scores))


def test_a_steady_gain_is_real_and_the_regressions_are_listed():
    gui = entrant("gui", [0] * 15 + [1] * 15, agent={"mode": "gui"})
    compared = compare([gui, entrant("hybrid", [1] * 29 + [0.25])])
    difference = compared.runs[1].difference
    assert difference.success == pytest.approx(14 / 30)
    assert 0 < difference.success_interval.low < 14 / 30 < difference.success_interval.high
    assert (difference.is_real, compared.best, compared.lead.is_real) == (True, "hybrid", True)
    assert [(c.task_id, c.before, c.after) for c in difference.regressed] == [("task-29", 1, 0.25)]
    assert [run.settings for run in compared.runs] == [{"agent.mode": m} for m in ("gui", "hybrid")]


def test_a_gain_on_three_tasks_is_not_called_real():
    compared = compare([entrant("a", [0] * 3), entrant("b", [1] * 3)])
    assert not compared.runs[1].difference.is_real


def test_a_gain_that_would_do_alone_does_not_when_many_runs_were_tried():
    base, lucky = [0] * 20, [1] * 6 + [0] * 14
    assert compare([entrant("a", base), entrant("b", lucky)]).runs[1].difference.is_real
    others = [entrant(f"other-{n}", base) for n in range(4)]
    assert (
        not compare([entrant("a", base), entrant("b", lucky), *others]).runs[1].difference.is_real
    )


def test_a_failed_episode_is_no_regression():
    compared = compare([entrant("a", [1, 1]), entrant("b", [1, None])])
    difference = compared.runs[1].difference
    assert (difference.tasks, difference.success, difference.regressed) == (1, 0, [])
    assert compared.runs[1].summary.failed == 1


LOSER = [1, 0] + [None] * 8
"""Half of what it scored, against the winner's fifth. But the winner solved both of those."""
WINNER = [1, 1] + [0] * 8


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("third", [[0] * 10, [None] * 10, [None] * 9 + [0], [1] + [None] * 9])
def test_runs_are_ranked_on_the_tasks_that_both_scored(order, third):
    runs = [entrant("loser", LOSER), entrant("winner", WINNER), entrant("third", third)]
    compared = compare([runs[n] for n in order])
    assert "loser" not in compared.unbeaten
    assert "winner" in compared.unbeaten
    assert compared.best in ("winner", None)
    assert compared.could_change


def test_the_lead_is_on_the_paired_tasks_and_a_range_on_all():
    compared = compare([entrant("loser", LOSER), entrant("winner", WINNER)])
    lead = compared.lead
    assert (compared.best, lead.against, lead.tasks, lead.success) == ("winner", "loser", 2, 0.5)
    assert (lead.success_range.low, lead.success_range.high) == pytest.approx((-0.7, 0.1))


def test_a_task_weighs_the_same_however_many_of_its_samples_were_scored():
    first = entrant("a", {"easy": [1, 1, 1, 0], "hard": [0, None, None, None]})
    second = entrant("b", {"easy": [1, None, None, None], "hard": [0, 0, 0, 0]})
    assert compare([first, second]).best == "b"


def test_runs_that_beat_each_other_in_a_circle_have_no_best():
    scores = {"a": [1, None, 0], "b": [0, 1, None], "c": [None, 0, 1]}
    compared = compare([entrant(*each) for each in scores.items()])
    assert (compared.best, compared.unbeaten, compared.could_change) == (None, [], True)


def test_a_tie_has_no_best_unless_partial_scores_break_it():
    assert compare([entrant("a", [1, 0]), entrant("b", [0, 1])]).best is None
    assert compare([entrant("a", [1, 0]), entrant("b", [0.5, 1])]).best == "b"


@pytest.mark.parametrize(
    ("unscored", "is_real", "could_change"), [(1, True, False), (9, False, True), (20, False, True)]
)
def test_a_gain_is_real_only_if_no_missing_score_could_undo_it(unscored, is_real, could_change):
    worse, better = [0] * 12 + [1] * unscored, [1] * 12 + [None] * unscored
    compared = compare([entrant("a", worse), entrant("b", better)])
    assert compared.best == "b"
    for difference in (compared.lead, compared.runs[1].difference):
        assert (difference.is_real, difference.could_change) == (is_real, could_change)
    assert compared.could_change == could_change


def test_a_verdict_that_cannot_change_is_the_same_however_the_gaps_are_filled():
    chance, settled = random.Random(0), 0
    for _ in range(60):
        rates = {name: chance.random() for name in "abc"}
        scores = {name: [int(chance.random() < p) for _ in range(5)] for name, p in rates.items()}
        gaps = [(chance.choice("abc"), chance.randrange(5)) for _ in range(2)]

        def verdict(fillings, scores=scores, gaps=gaps):
            for (name, task), score in zip(gaps, fillings, strict=True):
                scores[name][task] = score
            return compare([entrant(*each) for each in scores.items()])

        if not (found := verdict([None, None])).could_change:
            settled += 1
            assert {verdict(f).best for f in itertools.product((0, 1), repeat=2)} == {found.best}
    assert 10 < settled < 50


def test_only_tasks_with_the_same_id_and_content_are_compared():
    first = entrant("a", {"shared": [1], "edited": [0], "own": [0]})
    second = entrant("b", {"shared": [1], "edited": [1]})
    second.groups[1] = second.groups[1].model_copy(update={"task": "0" * 64})
    compared = compare([first, second])
    assert (compared.tasks, [run.left_out for run in compared.runs]) == (1, [2, 1])
    assert compared.runs[0].summary.success_rate == 1


def test_runs_that_share_nothing_and_a_lone_run_are_refused():
    with pytest.raises(BadInput, match="share no task"):
        compare([entrant("a", {"x": [1]}), entrant("b", {"y": [1]})])
    with pytest.raises(BadInput, match="two or more"):
        compare([entrant("a", [1])])
