from deskfarm.analysis.summary import summary_of
from deskfarm.training.evaluations import curve_points
from tests.support.results import made_up


def test_failed_episodes_never_raise_an_evaluation_s_curves():
    _, results = made_up({"a": [1, 0.5, None, None]}, step_count=4, slips=1)
    assert curve_points(summary_of(results)) == {
        "eval_success_rate": 0.25,
        "eval_success_rate_high": 0.75,
        "eval_partial_score": 0.375,
        "eval_partial_score_high": 0.875,
        "eval_steps": 4,
        "eval_slip_rate": 0.25,
    }
