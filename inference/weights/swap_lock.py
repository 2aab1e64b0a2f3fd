"""A server holds one set of full weights at a time, so calls run in batches for one set each."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Batch:
    """The calls that run together, or wait together, for one set of weights."""

    weights: str
    calls: int = 0
    begun: asyncio.Event = field(default_factory=asyncio.Event)


class SwapLock:
    def __init__(self) -> None:
        self._queue: list[_Batch] = []

    @asynccontextmanager
    async def hold(self, weights: str) -> AsyncIterator[None]:
        """While the block runs, no block for other weights does."""
        batch = self._join(weights)
        batch.calls += 1
        try:
            self._queue[0].begun.set()
            await batch.begun.wait()
            yield
        finally:
            batch.calls -= 1
            if not batch.calls:
                self._queue.remove(batch)
            if self._queue:
                self._queue[0].begun.set()

    def _join(self, weights: str) -> _Batch:
        # The batch under way takes newcomers only while no other waits, or it might never end.
        for batch in self._queue[1:] or self._queue:
            if batch.weights == weights:
                return batch
        self._queue.append(_Batch(weights))
        return self._queue[-1]
