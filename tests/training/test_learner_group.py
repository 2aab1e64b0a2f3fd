"""Several real Accelerate processes against one. They are slow to start, so the tests share two."""

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.training import learner_group as teams
from deskfarm.training.learner_group import assemble, deal
from tests.support.learning import GRPO, IMITATION, chat, plan, played, tensors_in

# Of two processes, the first gets more examples, more tokens and every image.
CHATS = [chat("Look.", "A cat on a long sofa.", 2), chat("Hi.", "Yes."), chat("See.", "Dog.", 1)]
PLAYED = [played("Go.", "left, then up", 1, 2), played("Hi.", "no", -1), played("See.", "up", 2, 1)]
LR = 1e-3


@given(st.lists(st.integers()), st.integers(1, 9))
def test_every_example_is_dealt_once_and_every_process_takes_as_many_turns(examples, hands):
    shares = deal(examples, hands)
    assert len(shares) == hands
    assert {len(share) for share in shares} == {-(-len(examples) // hands)}
    assert [e for turn in zip(*shares, strict=True) for e in turn if e is not None] == examples


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(teams, "_LIBRARIES", ("json", "not_installed"))
    with pytest.raises(BadInput, match=r"needs not_installed: .*deskfarm\[train\]"), assemble(1):
        pass


@pytest.fixture(scope="module")
def two():
    with assemble(2) as team:
        yield team


@pytest.fixture
def one():
    with assemble(1) as team:
        yield team


def learn(team, examples, folder):
    """The last batch leaves one process with nothing."""
    figures = [team.update(batch, LR).figures for batch in (examples, examples, examples[:1])]
    team.export(folder)
    return figures, tensors_in(folder)


def assert_same(ours, theirs):
    for our_figures, their_figures in zip(ours[0], theirs[0], strict=True):
        assert our_figures == pytest.approx(their_figures, rel=1e-3, abs=1e-6)
    assert ours[1].keys() == theirs[1].keys()
    # Adam turns a gradient that is all rounding error, as a key's bias has, into a whole step.
    for name in ours[1].keys() - {name for name in ours[1] if name.endswith("k_proj.bias")}:
        np.testing.assert_allclose(ours[1][name], theirs[1][name], atol=LR / 20, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("fsdp", [False, True], ids=["ddp", "fsdp"])
@pytest.mark.parametrize("method", ["full", "lora"])
@pytest.mark.parametrize(
    ("objective", "examples"), [(IMITATION, CHATS), (GRPO, PLAYED)], ids=["sft", "grpo"]
)
def test_two_processes_make_the_same_updates_as_one(
    one, two, tiny, tmp_path, objective, examples, method, fsdp
):
    chosen = plan(tiny, objective, method=method, fsdp=fsdp, train_vision=True, recompute=fsdp)
    one.begin(chosen)
    two.begin(chosen)
    assert_same(learn(two, examples, tmp_path / "two"), learn(one, examples, tmp_path / "one"))
    for ours, theirs in zip(two.logprobs(examples), one.logprobs(examples), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("is_growing", [False, True], ids=["fewer", "more"])
def test_another_number_of_processes_can_resume(one, two, tiny, tmp_path, is_growing):
    first, second = (one, two) if is_growing else (two, one)
    first.begin(plan(tiny, GRPO))
    first.update(PLAYED, LR)
    first.save(tmp_path / "saved")
    second.begin(plan(tiny, GRPO))
    second.restore(tmp_path / "saved")
    assert_same(
        learn(second, PLAYED, tmp_path / "second"), learn(first, PLAYED, tmp_path / "first")
    )


@pytest.mark.slow
def test_sharded_bfloat16_learns_in_float32_and_a_dead_process_ends_the_wait(one, tiny, tmp_path):
    """One test, as it needs processes of its own: Accelerate fixes a process's precision."""
    one.begin(plan(tiny, GRPO))
    exact = one.update(PLAYED, LR).figures
    others = psutil.Process().children()
    with assemble(2) as team:
        team.begin(plan(tiny, GRPO, precision="bf16"))
        assert team.update(PLAYED, LR).figures["grad_norm"] == pytest.approx(
            exact["grad_norm"], 0.2
        )
        team.save(tmp_path)
        saved = tensors_in(tmp_path, "tensors-*")
        assert {tensor.dtype.name for tensor in saved.values()} == {"float32"}

        ours = [child for child in psutil.Process().children() if child not in others]
        ours[0].kill()
        with pytest.raises(FarmFault, match="a learner's process died"):
            team.update(PLAYED, LR)
    assert not any(child.is_running() for child in ours)
