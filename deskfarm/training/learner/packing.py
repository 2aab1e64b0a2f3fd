"""Lays a batch's token sequences out in rows, and the rows in micro-batches. It needs no torch.

Sequences that begin alike share a row, in which their common tokens stand once: the system prompt,
a group's task, an episode's earlier turns. A row is therefore a tree, written depth first. A row
that does not branch is an ordinary sequence, which any model can read. One that does needs a mask.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

DEFAULT_BUDGET = 2048
_MOST_PADDING = 1 / 8
_MASK_COST = 4
"""Attention under a mask cannot skip the future half, and its kernels are about half as fast."""


@dataclass
class Row:
    paths: dict[int, Indices] = field(default_factory=dict)
    """For each sequence in the row, by its number in the batch, the places of its tokens."""
    length: int = 0
    is_branched: bool = False

    def add(self, number: int, length: int, shared: int) -> None:
        """Adds a sequence whose first `shared` tokens are those of the one that was added last."""
        last = next(reversed(self.paths.values()), np.arange(0))
        self.is_branched |= shared < min(len(last), length)
        own = np.arange(self.length, self.length + length - shared)
        self.paths[number] = np.concatenate([last[:shared], own])
        self.length += len(own)

    def reach(self) -> Indices:
        """For each token, the last place that attends to it. So does every place in between."""
        reach = np.arange(self.length)
        for path in self.paths.values():
            reach[path] = path[-1]
        return reach


def pack(
    sequences: Mapping[int, Indices], budget: int, break_even: float | None
) -> list[list[Row]]:
    """Returns micro-batches of at most `budget` tokens, padding included. A longer sequence goes
    alone. The sequences are given by their numbers in the batch.

    `break_even` is the length at which plain attention costs as much as the rest of the model, or
    None for a model whose rows cannot branch.
    """
    rows = sorted(
        _rows(sequences, budget, break_even), key=lambda row: (row.is_branched, -row.length)
    )
    alike = groupby(rows, key=lambda row: row.is_branched)
    return [bucket for _, some in alike for bucket in _buckets(some, budget)]


def _rows(sequences: Mapping[int, Indices], budget: int, break_even: float | None) -> list[Row]:
    """In sorted order, each sequence shares the most with the one just before it."""

    def cost(length: int, is_branched: bool) -> float:
        return length + (_MASK_COST if is_branched else 1) * length**2 / (break_even or np.inf)

    def fits(row: Row, length: int, shared: int) -> bool:
        if shared == length or (shared == row.length and not row.is_branched):
            return True
        grown = row.length + length - shared
        apart = cost(row.length, row.is_branched) + cost(length, False)
        return break_even is not None and grown <= budget and cost(grown, True) < apart

    rows: list[Row] = []
    last = np.arange(0)
    for number in sorted(sequences, key=lambda n: sequences[n].astype(">u8").tobytes()):
        sequence = sequences[number]
        shared = _common_length(last, sequence)
        if not (rows and fits(rows[-1], len(sequence), shared)):
            rows.append(Row())
            shared = 0
        rows[-1].add(number, len(sequence), shared)
        last = sequence
    return rows


def _common_length(first: Indices, second: Indices) -> int:
    length = min(len(first), len(second))
    differing = np.flatnonzero(first[:length] != second[:length])
    return int(differing[0]) if len(differing) else length


def _buckets(longest_first: Iterator[Row], budget: int) -> Iterator[list[Row]]:
    bucket = [next(longest_first)]
    for row in longest_first:
        padded = bucket[0].length * (len(bucket) + 1)
        filled = row.length + sum(each.length for each in bucket)
        if padded > budget or filled < padded * (1 - _MOST_PADDING):
            yield bucket
            bucket = []
        bucket.append(row)
    yield bucket
