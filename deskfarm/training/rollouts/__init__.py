"""The half of GRPO that needs no torch: batches of fresh groups, from desktops that stay busy."""

from deskfarm.training.rollouts.batches import Batch, Rollouts
from deskfarm.training.rollouts.buffer import Stalled
from deskfarm.training.rollouts.metrics import BatchMetrics
from deskfarm.training.rollouts.spec import Position, RolloutSpec

__all__ = ["Batch", "BatchMetrics", "Position", "RolloutSpec", "Rollouts", "Stalled"]
