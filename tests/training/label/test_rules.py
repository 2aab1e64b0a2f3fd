import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.records import Result
from deskfarm.training.label import LabelSpec
from deskfarm.training.label.rules import MODES, ModeResults, decide


def episode(score, steps=1, cli_steps=0):
    status = "failed" if score is None else "scored"
    fields = {"score": score, "step_count": steps, "cli_steps": cli_steps}
    return Result(id="a.0", group="a", task_id="a", sample=0, status=status, **fields)


def wins(count, steps=10, *, with_cli=0, of=16):
    """The losses are quick and use the shell, which must not count."""
    won = [episode(1, steps, int(number < with_cli)) for number in range(count)]
    return won + [episode(0, 1, 1)] * (of - count)


def outcome(gui=None, cli=None, hybrid=None):
    given = dict(zip(MODES, (gui, cli, hybrid), strict=True))
    modes = {mode: ModeResults.of("run", results or wins(0)) for mode, results in given.items()}
    evidence = decide("a", modes, LabelSpec().tolerance)
    return evidence.cli_preferred, evidence.winner, evidence.decided_by


def test_the_cli_s_win_gives_1_and_the_gui_s_gives_0():
    assert outcome(gui=wins(3), cli=wins(9), hybrid=wins(5)) == (True, "cli", "success_rate")
    assert outcome(gui=wins(9), cli=wins(3), hybrid=wins(5)) == (False, "gui", "success_rate")


@pytest.mark.parametrize(("with_cli", "label"), [(0, False), (5, False), (6, True)])
def test_hybrid_s_win_gives_1_only_if_over_half_of_its_successes_used_the_cli(with_cli, label):
    assert outcome(hybrid=wins(10, with_cli=with_cli)) == (label, "hybrid", "success_rate")


def test_of_sixteen_rollouts_one_more_success_beats_any_saving_of_steps():
    assert outcome(gui=wins(9, 50), cli=wins(8, 2)) == (False, "gui", "success_rate")


def test_equal_rates_go_to_the_fewer_steps():
    assert outcome(gui=wins(8, 9), cli=wins(8, 4), hybrid=wins(8, 5)) == (True, "cli", "steps")


@pytest.mark.parametrize(("successes", "winner"), [(75, "cli"), (74, "gui")])
def test_rates_within_five_points_of_the_best_tie_with_it(successes, winner):
    assert outcome(gui=wins(80, 9, of=100), cli=wins(successes, 4, of=100))[1] == winner


def test_a_tie_does_not_reach_on_through_a_mode_in_between():
    modes = {"gui": wins(80, 9, of=100), "hybrid": wins(76, 8, of=100), "cli": wins(72, 1, of=100)}
    assert outcome(**modes)[1] == "hybrid"


def test_steps_are_the_median_among_successes():
    erratic = [episode(1, steps) for steps in (2, 3, 50)]
    assert outcome(gui=wins(3, 4, of=3), cli=erratic) == (True, "cli", "steps")
    assert outcome(gui=wins(2, 4), cli=wins(2, 5)) == (False, "gui", "steps")


def test_a_full_tie_goes_to_a_single_interface_and_then_to_the_gui():
    assert outcome(cli=wins(8), hybrid=wins(8)) == (True, "cli", "simplicity")
    assert outcome(gui=wins(8), hybrid=wins(8, with_cli=8)) == (False, "gui", "simplicity")
    assert outcome(gui=wins(8), cli=wins(8), hybrid=wins(8)) == (False, "gui", "simplicity")


def test_a_task_that_no_mode_solves_has_no_label_whatever_its_partial_scores():
    assert outcome(cli=[episode(0.9)]) == (None, None, "unsolved")


def test_a_mode_that_never_succeeds_cannot_win_by_being_close():
    assert outcome(cli=wins(1, of=100)) == (True, "cli", "success_rate")


def test_a_fault_of_the_farm_never_decides_a_label():
    assert outcome(gui=[episode(None)], cli=wins(1)) == (None, None, "incomplete")


@given(st.lists(st.tuples(st.integers(0, 16), st.integers(1, 5)), min_size=3, max_size=3))
def test_the_winner_is_the_first_in_the_paper_s_order(figures):
    ranks = [(-count, steps, place) for place, (count, steps) in enumerate(figures) if count]
    assert outcome(*(wins(*each) for each in figures))[1] == (
        MODES[min(ranks)[2]] if ranks else None
    )
