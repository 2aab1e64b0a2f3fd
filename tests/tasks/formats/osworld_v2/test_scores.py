import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from deskfarm.tasks.formats.osworld_v2.scores import Evaluation, Phase, grade_of


def grade(result):
    return grade_of([], [Evaluation.model_validate(result)], "")


def phase(name, **fields):
    return Phase(name=name, instruction="Do it.", **fields)


@pytest.mark.parametrize(
    ("result", "score"),
    [(0.25, 0.25), (True, 1), ({"score": 0.5, "safety": {}}, 0.5), (1 - 1e-13, 1), (1 + 1e-13, 1)],
)
def test_a_number_or_an_objects_score_is_the_partial_score(result, score):
    assert grade(result).score == score


@pytest.mark.parametrize("result", [None, "fine", {}, {"score": None}, float("nan"), 1.01, -0.01])
def test_anything_else_is_no_score(result):
    with pytest.raises(ValidationError):
        grade(result)


def test_a_checkpoint_is_passed_only_in_full():
    parts = {"a": {"score": 1.0, "weight": 0.5}, "b": {"score": 0.9}, "c": True, "note": "text"}
    checkpoints = grade({"score": 0.7, "partial_scores": parts}).checkpoints
    assert checkpoints == {"a": True, "b": False, "c": True}


def test_phases_that_fall_short_or_are_not_reached_are_failed_checkpoints():
    phases = [phase("a", weight=0.2), phase("b", weight=0.5), phase("c", weight=0.3)]
    evaluations = [Evaluation(score=0.2), Evaluation(score=0.1, partial_scores={"sent": 1})]
    graded = grade_of(phases, evaluations, "")
    assert graded.score == 0.3
    assert graded.checkpoints == {"a": True, "b": False, "b: sent": True, "c": False}


@given(st.lists(st.floats(0, 1), min_size=1, max_size=5))
def test_the_scores_of_phases_are_summed_up_to_1(scores):
    phases = [phase(str(number)) for number in range(len(scores))]
    graded = grade_of(phases, [Evaluation(score=score) for score in scores], "")
    assert graded.score == pytest.approx(min(sum(scores), 1), abs=1e-4)


@pytest.mark.parametrize(
    ("gate", "passing"),
    [({}, [0, 0.1, 0.2]), ({"gate": True}, [0.1, 0.2]), ({"gate_min_score": 0.2}, [0.2])],
)
def test_a_gate_stops_the_scores_below_it(gate, passing):
    assert list(filter(phase("a", **gate).passes_gate, [0, 0.1, 0.2])) == passing
