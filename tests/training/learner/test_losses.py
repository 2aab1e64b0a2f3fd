import dataclasses
import math

import pytest

from deskfarm.training.examples import Grpo
from tests.support.learning import rollout


def grpo(ratio, advantage, *, reference_ratio=None, kl=0.01):
    """The loss of a reply of two like tokens, its gradient in their logprobs, and its metrics."""
    import torch

    from deskfarm.training.learner import losses

    logprobs = torch.full((2,), -3 + math.log(ratio), requires_grad=True)
    reference = reference_ratio and logprobs.detach() + math.log(reference_ratio)
    sample = dataclasses.replace(rollout("Go.", "a", advantage), logprobs=[-3.0, -3.0])
    loss = losses.grpo(logprobs, reference, sample, Grpo(clip=0.2, kl=kl, temperature=1))
    loss.total.backward()
    return loss.total.item(), logprobs.grad.sum().item(), loss.metrics


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "is_clipped"),
    [
        (1, 0.9464, -0.9464, False),
        (1.1, 1, -1.1, False),
        (1.5, 1, -1.2, True),
        (0.5, 1, -0.5, False),
        (0.5, -1, 0.8, True),
        (1.5, -1, 1.5, False),
    ],
)
def test_a_token_that_has_moved_far_enough_is_pushed_no_further(ratio, advantage, loss, is_clipped):
    total, gradient, metrics = grpo(ratio, advantage)
    assert total == pytest.approx(loss)
    assert gradient == pytest.approx(0 if is_clipped else loss)
    assert metrics["clipped"] == is_clipped


def test_the_kl_term_is_k3_and_pulls_towards_the_reference():
    total, gradient, metrics = grpo(1, 0, reference_ratio=2)
    assert metrics["kl"] == pytest.approx(2 - math.log(2) - 1)
    assert total == pytest.approx(0.01 * metrics["kl"])
    assert gradient == pytest.approx(0.01 * (1 - 2))


def test_a_wild_token_leaves_the_gradient_finite():
    total, gradient, _ = grpo(1e300, 1, reference_ratio=1e300)
    assert math.isfinite(total) and math.isfinite(gradient)
