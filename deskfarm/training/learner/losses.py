"""The loss of one example, computed from the logprobs of its reply."""

from dataclasses import dataclass

import torch

from deskfarm.training.examples import Grpo, RolloutExample

_LOG_RATIO_CAP = 20
"""The cap keeps `exp` finite, so that one outlier cannot make a whole gradient NaN."""


@dataclass(frozen=True)
class Loss:
    """The fields are sums, which become means when divided by a batch's total `weight`."""

    total: torch.Tensor
    weight: float
    metrics: dict[str, float]


def cross_entropy(logprobs: torch.Tensor) -> Loss:
    return Loss(-logprobs.sum(), len(logprobs), {})


def grpo(
    logprobs: torch.Tensor, reference: torch.Tensor | None, example: RolloutExample, objective: Grpo
) -> Loss:
    """The ratio is to the weights that sampled the reply, which may be some updates old."""
    gap = logprobs - logprobs.new_tensor(example.logprobs)
    ratio = gap.clamp(max=_LOG_RATIO_CAP).exp()
    unclipped = ratio * example.advantage
    clipped = ratio.clamp(1 - objective.clip, 1 + objective.clip) * example.advantage
    loss = -torch.minimum(unclipped, clipped)
    per_token = {"clipped": (clipped < unclipped).float(), "logprob_gap": gap.abs()}
    if reference is not None:
        log_ratio = (reference - logprobs).clamp(max=_LOG_RATIO_CAP)
        per_token["kl"] = log_ratio.expm1() - log_ratio  # The estimator known as k3.
        loss = loss + objective.kl * per_token["kl"]
    return Loss(loss.mean(), 1, {name: each.mean().item() for name, each in per_token.items()})
