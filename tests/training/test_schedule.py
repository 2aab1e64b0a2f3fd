import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.training.learner_spec import OptimizerSpec
from deskfarm.training.schedule import batch_at, learning_rate, read_ahead, steps_in_epoch
from deskfarm.training.spec import SftOptimizerSpec
from tests.support.desktops import eventually


def test_sfts_rate_rises_for_a_tenth_of_the_steps_and_then_follows_a_cosine():
    rates = {step: learning_rate(SftOptimizerSpec(), step, 100) for step in (1, 10, 11, 56)}
    assert rates == pytest.approx({1: 1e-6, 10: 1e-5, 11: 1e-5, 56: 5e-6})


def test_grpos_rate_is_constant():
    assert {learning_rate(OptimizerSpec(), step, 9) for step in range(1, 10)} == {1e-6}


@given(st.integers(1, 200), st.floats(0, 1, exclude_max=True))
def test_no_step_is_wasted_or_overshoots(steps, warmup):
    spec = SftOptimizerSpec(lr=1, warmup=warmup)
    assert all(0 < learning_rate(spec, step, steps) <= 1 for step in range(1, steps + 1))


@given(st.integers(1, 60), st.integers(1, 70), st.integers(0, 3), st.integers(0, 9))
def test_an_epoch_takes_every_example_once_in_even_batches(examples, size, epoch, seed):
    steps = steps_in_epoch(examples, size)
    batches = [batch_at(epoch * steps + n + 1, examples, size, seed) for n in range(steps)]
    assert sorted(row for batch in batches for row in batch) == list(range(examples))
    assert max(map(len, batches)) <= min(size, min(map(len, batches)) + 1)


def test_each_epoch_and_seed_has_an_order_of_its_own():
    assert len({tuple(batch_at(step, 20, 20, seed)) for step in (1, 2) for seed in (0, 1)}) == 4


def test_the_order_is_the_one_that_stored_jobs_resume_on():
    assert [batch_at(step, 5, 2, seed=0) for step in (1, 2, 3, 4)] == [[2, 1], [3, 0], [4], [4, 1]]


def test_one_batch_is_read_while_the_last_is_in_use_and_no_more():
    class Letters:
        def __getitem__(self, index):
            read.append(index)
            return "abcde"[index]

    read = []
    batches = read_ahead(Letters(), [[4, 0], [1], [2, 3]])
    assert next(batches) == ["e", "a"]
    eventually(lambda: read == [4, 0, 1])
    assert list(batches) == [["b"], ["c", "d"]]
