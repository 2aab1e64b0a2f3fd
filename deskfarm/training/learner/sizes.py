"""The learner's choices that the memory plan must know too. Nothing here needs torch."""

from deskfarm.core.limits import MIB
from deskfarm.training.learner_spec import LearnerSpec

LOGIT_TOKENS = 512
"""Logits exist for this many tokens at once. With Qwen's vocabulary, each token's take 1 MB."""
FEATURE_CACHE_BYTES = 8192 * MIB
"""The most host memory in which one process keeps a frozen vision tower's features."""


def is_bfloat16(spec: LearnerSpec, *, on_gpu: bool) -> bool:
    return spec.precision == "bf16" if spec.precision else on_gpu
