"""A server holds one set of full weights at a time, so calls for different ones take turns."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Turn:
    weights: str
    calls: int = 0
    begun: asyncio.Event = field(default_factory=asyncio.Event)


class SwapLock:
    def __init__(self) -> None:
        self._queue: list[_Turn] = []

    @asynccontextmanager
    async def take(self, weights: str) -> AsyncIterator[None]:
        """While the block runs, no block for other weights does."""
        turn = self._join(weights)
        turn.calls += 1
        try:
            self._queue[0].begun.set()
            await turn.begun.wait()
            yield
        finally:
            turn.calls -= 1
            if not turn.calls:
                self._queue.remove(turn)
            if self._queue:
                self._queue[0].begun.set()

    def _join(self, weights: str) -> _Turn:
        # The turn under way takes newcomers only while no other waits, or it might never end.
        for turn in self._queue[1:] or self._queue:
            if turn.weights == weights:
                return turn
        self._queue.append(_Turn(weights))
        return self._queue[-1]
