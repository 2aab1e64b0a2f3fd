"""Several real Accelerate processes against one. They are slow to start, so the tests share two."""

import gc
from itertools import product

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.training import learner_group
from deskfarm.training.learner_group import shard, start_learners
from tests.support.architectures import build
from tests.support.learning import GRPO, SFT, chat, plan, rollout, tensors_in

# Of two processes, the first gets more examples, more tokens and every image.
CHATS = [chat("Look.", "A cat on a long sofa.", 2), chat("See.", "Dog.", 1), chat("Hi.", "Yes.")]
ROLLOUTS = [
    rollout("Go.", "left, then up", 1, 2),
    rollout("See.", "up", 2, 1),
    rollout("Hi.", "no", -1),
]
LR = 1e-3


@given(st.lists(st.integers()), st.integers(1, 9))
def test_every_example_is_in_one_shard_in_order_and_the_shards_are_even(examples, processes):
    shares = shard(examples, processes)
    assert len(shares) == processes
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    assert [example for share in shares for example in share] == examples


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(learner_group, "_LIBRARIES", ("json", "not_installed"))
    with (
        pytest.raises(BadInput, match=r"needs not_installed: .*deskfarm\[train\]"),
        start_learners(1),
    ):
        pass


def test_a_learner_in_the_jobs_own_process_is_freed_when_the_job_ends(tiny):
    def count():
        return sum(type(each).__name__ == "Parameter" for each in gc.get_objects())

    with start_learners(1) as learners:
        gc.collect()  # Or an earlier test's models might be counted, and then freed by the load.
        before = count()
        learners.load(plan(tiny))
        learners.update(CHATS, LR)
        assert count() > before
    assert count() <= before


@pytest.fixture(scope="module")
def two():
    with start_learners(2) as learners:
        yield learners


@pytest.fixture
def one():
    with start_learners(1) as learners:
        yield learners


def learn(learners, examples, folder):
    """The last batch leaves one process with nothing."""
    metrics = [learners.update(batch, LR).metrics for batch in (examples, examples, examples[:1])]
    learners.export(folder)
    return metrics, tensors_in(folder)


def assert_same(ours, theirs):
    for our_metrics, their_metrics in zip(ours[0], theirs[0], strict=True):
        assert our_metrics == pytest.approx(their_metrics, rel=1e-3, abs=1e-6)
    assert ours[1].keys() == theirs[1].keys()
    # Adam turns a gradient that is all rounding error, as a key's bias has, into a whole step.
    for name in ours[1].keys() - {name for name in ours[1] if name.endswith("k_proj.bias")}:
        np.testing.assert_allclose(ours[1][name], theirs[1][name], atol=LR / 20, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("fsdp", [False, True], ids=["ddp", "fsdp"])
@pytest.mark.parametrize("method", ["full", "lora"])
@pytest.mark.parametrize(
    ("objective", "examples"), [(SFT, CHATS), (GRPO, ROLLOUTS)], ids=["sft", "grpo"]
)
def test_two_processes_make_the_same_updates_as_one(
    one, two, tiny, tmp_path, objective, examples, method, fsdp
):
    chosen = plan(tiny, objective, method=method, fsdp=fsdp, train_vision=True, recompute=fsdp)
    one.load(chosen)
    two.load(chosen)
    assert_same(learn(two, examples, tmp_path / "two"), learn(one, examples, tmp_path / "one"))
    for ours, theirs in zip(two.logprobs(examples), one.logprobs(examples), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("is_growing", [False, True], ids=["fewer", "more"])
def test_another_number_of_processes_can_resume(one, two, tiny, tmp_path, is_growing):
    first, second = (one, two) if is_growing else (two, one)
    first.load(plan(tiny, GRPO))
    first.update(ROLLOUTS, LR)
    first.save(tmp_path / "saved")
    second.load(plan(tiny, GRPO))
    second.restore(tmp_path / "saved")
    assert_same(
        learn(second, ROLLOUTS, tmp_path / "second"), learn(first, ROLLOUTS, tmp_path / "first")
    )


@pytest.mark.slow
def test_sharded_bfloat16_learns_in_float32_and_a_dead_process_ends_the_wait(one, tiny, tmp_path):
    """One test, as it needs processes of its own: Accelerate fixes a process's precision."""
    one.load(plan(tiny, GRPO))
    exact = one.update(ROLLOUTS, LR).metrics
    others = psutil.Process().children()
    with start_learners(2) as learners:
        learners.load(plan(tiny, GRPO, precision="bf16"))
        assert learners.update(ROLLOUTS, LR).metrics["grad_norm"] == pytest.approx(
            exact["grad_norm"], 0.2
        )
        learners.save(tmp_path)
        saved = tensors_in(tmp_path, "tensors-*")
        assert {tensor.dtype.name for tensor in saved.values()} == {"float32"}

        # These are a GPU's defaults for the paper's models: a frozen tower, and recomputation.
        for model_type in ("qwen3_vl", "qwen3_5"):
            model = build(model_type, tmp_path / model_type)
            for method, fsdp in product(("full", "lora"), (True, False)):
                one.load(plan(model, method=method))
                learners.load(
                    plan(model, method=method, fsdp=fsdp, precision="bf16", recompute=True)
                )
                for batch in (CHATS, CHATS[:1]):
                    expected = one.update(batch, 0).metrics
                    assert learners.update(batch, 0).metrics == pytest.approx(expected, 0.1)

        ours = [child for child in psutil.Process().children() if child not in others]
        ours[0].kill()
        with pytest.raises(FarmFault, match="a learner's process died"):
            learners.update(ROLLOUTS, LR)
    assert not any(child.is_running() for child in ours)
