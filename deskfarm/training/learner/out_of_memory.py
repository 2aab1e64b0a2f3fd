"""Turns torch's complaint that memory ran out into the settings that would use less."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from deskfarm.core.errors import BadInput
from deskfarm.training.learner.packing import DEFAULT_BUDGET
from deskfarm.training.learner_spec import LearnerSpec

_NO_HOST_MEMORY = "DefaultCPUAllocator"
"""torch raises a bare `RuntimeError` for host memory, with this in its text."""


@contextmanager
def explained(spec: LearnerSpec) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError)
        if not (on_gpu or isinstance(error, MemoryError) or _NO_HOST_MEMORY in str(error)):
            raise
        raise BadInput(_advice(spec, on_gpu=on_gpu)) from error


def _advice(spec: LearnerSpec, *, on_gpu: bool) -> str:
    changes = [
        f"learner.micro_batch={max(1, (spec.micro_batch or DEFAULT_BUDGET) // 2)}",
        "" if spec.recompute else "learner.recompute=true",
        "" if spec.fsdp else "learner.fsdp=true",
        "more learner.processes" if on_gpu else "",
    ]
    return (
        f"the learner ran out of {'GPU' if on_gpu else 'host'} memory. The job resumes from its "
        f"last checkpoint with {', or '.join(filter(None, changes))}. If that is not enough, "
        "start a new job with learner.method=lora, or with fewer or smaller screenshots"
    )
