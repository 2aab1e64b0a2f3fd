import pytest

from deskfarm.core.actions import Completed
from deskfarm.core.errors import GraderFailed
from deskfarm.core.task import Task
from deskfarm.tasks.formats.bundle import diagnosis, reward


def read_grade(done, checkpoints):
    task = Task(id="a", format="cua-gym", instruction="Do it.", checkpoints=checkpoints)
    return reward.read_grade(done, diagnosis.Diagnosis(task, {}, diagnosis.Trace()))


@pytest.mark.parametrize(
    ("output", "exit_code", "score"),
    [
        ("REWARD: 1\nREWARD: 0.25\r\nbye", 0, 0.25),
        ("REWARD:0.5 (two of four)", 0, 0.5),
        ("REWARD: 1.0000000000000002", 0, 1),
        ("REWARD: 0.9999999999999999", 0, 1),
        ("REWARD: 0\nthe cell holds REWARD: 1", 0, 0),
        ("REWARD: 0.0", 1, 0),
    ],
)
def test_the_last_reward_line_is_the_score(output, exit_code, score):
    assert read_grade(Completed(output=output, exit_code=exit_code), []).score == score


@pytest.mark.parametrize(
    ("done", "cause"),
    [
        (Completed(output="all good", exit_code=0), "no REWARD line:\nall good"),
        (Completed(output="REWARD: nan", exit_code=0), "nan, which is not between"),
        (Completed(output="REWARD: 1.5", exit_code=0), "not between 0 and 1"),
        (Completed(output="REWARD: -0.1", exit_code=0), "not between 0 and 1"),
        (Completed(output="REWARD: 1\nREWARD: None", exit_code=0), "no number"),
        (Completed(output="REWARD: 1", exit_code=1), "exit code 1"),
        (Completed(output="REWARD: 0", stderr="Traceback\nKeyError", exit_code=1), "KeyError"),
        (Completed(output="REWARD: 0", exit_code=-9), "crashed"),
        (Completed(output="REWARD: 1", timed_out=True), "ran out of time"),
    ],
)
def test_anything_but_a_score_is_a_failure_with_its_cause(done, cause):
    with pytest.raises(GraderFailed, match=cause):
        read_grade(done, [])


def test_checkpoints_keep_their_declared_order_and_fail_unless_printed():
    done = Completed(output="CHECKPOINT c: FAIL\nCHECKPOINT b 2: PASS\nREWARD: 0.3", exit_code=0)
    checkpoints = read_grade(done, ["a", "b 2", "c"]).checkpoints
    assert list(checkpoints.items()) == [("a", False), ("b 2", True), ("c", False)]
    assert read_grade(done, []).checkpoints == {"c": False, "b 2": True}


def test_a_misspelt_checkpoint_is_a_failure():
    done = Completed(output="CHECKPOINT sortd: PASS\nREWARD: 1", exit_code=0)
    with pytest.raises(GraderFailed, match="did you mean sorted"):
        read_grade(done, ["sorted"])
