"""The learning rate and the examples of a step, as functions of its number. Steps count from 1."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain, pairwise
from typing import TypeVar

from deskfarm.training.learner_spec import OptimizerSpec

T = TypeVar("T")


def learning_rate(spec: OptimizerSpec, step: int, steps: int) -> float:
    """No step has a rate of 0, since that would waste a batch."""
    warmup_steps = math.ceil(spec.warmup * steps)
    if step <= warmup_steps:
        return spec.lr * step / warmup_steps
    if spec.schedule == "constant":
        return spec.lr
    return (
        spec.lr * (1 + math.cos(math.pi * (step - warmup_steps - 1) / (steps - warmup_steps))) / 2
    )


def steps_in_epoch(examples: int, batch_size: int) -> int:
    return math.ceil(examples / batch_size)


def batch_at(step: int, examples: int, batch_size: int, seed: int) -> list[int]:
    """The indices of a step's examples. An epoch's batches differ in size by at most one, so that
    none is a small, noisy remainder.
    """
    steps = steps_in_epoch(examples, batch_size)
    epoch, index = divmod(step - 1, steps)
    return _order(examples, seed, epoch)[index::steps]


def read_ahead(examples: Sequence[T], batches: Iterable[Iterable[int]]) -> Iterator[list[T]]:
    """Yields the examples at each batch's indices, while a thread reads those of the next batch."""

    def read(indices: Iterable[int]) -> list[T]:
        return [examples[index] for index in indices]

    with ThreadPoolExecutor(1, "examples") as thread:
        reads = (thread.submit(read, indices) for indices in chain(batches, [()]))
        for current, _ in pairwise(reads):
            yield current.result()


@lru_cache(1)
def _order(examples: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed}/{epoch}").sample(range(examples), examples)
