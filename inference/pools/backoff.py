"""Decides how many episodes a pool should have. It does no I/O, and remembers nothing.

An episode whose request waits in vLLM's queue holds a desktop idle. The queue shows too late that
too many have started, as each first sets up its desktop. So the queue sets how many may be setting
up at once: enough to double the pool's episodes while it is empty, and none when it is full.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from deskfarm.core.pools import Pool
from deskfarm.inference.pools.replicas import ReplicaLoad, why_none_is_ready


@dataclass(frozen=True)
class Ceiling:
    episodes: int | None
    """The most episodes that may hold a desktop. Any above it go on, but are not replaced."""
    cause: str | None = None
    """What to tell the runs that the ceiling holds back."""


def ceiling(pool: Pool, readings: Sequence[ReplicaLoad], running: int) -> Ceiling:
    """`readings` are of the live replicas, and `running` counts the episodes past their set-up."""
    if not readings:
        return Ceiling(0, why_none_is_ready(pool))
    queues = [reading.waiting for reading in readings if reading.waiting is not None]
    full, waiting = pool.queue * len(queues), sum(queues)
    if not full:
        return Ceiling(None)
    if waiting >= full:
        # Not 0: a queue that others keep full must slow the farm, and never stop it.
        return Ceiling(len(readings), f"the pool {pool.name} has a full queue")
    return Ceiling(running + (running + full) * (full - waiting) // full)
