"""Routes a worker's episodes to replicas.

An episode stays with its replica until that fails, since the replica has its history in cache.
Each worker spreads its own episodes evenly, so workers need not agree on anything.
"""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence

COOLDOWN_SECONDS = 30
"""How long a replica that failed one episode is the last choice of the others."""


class Router:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._episodes = Counter[str]()
        self._cooldown_ends: dict[str, float] = {}
        self._lock = threading.Lock()

    def assign(self, replicas: Sequence[str]) -> str:
        """The emptiest replica. If all have lately failed, the one that failed longest ago."""
        with self._lock:
            now = self._clock()
            self._cooldown_ends = {
                url: end for url, end in self._cooldown_ends.items() if end > now
            }
            # Workers with one episode each must not all choose the first.
            shuffled = random.sample(replicas, len(replicas))
            chosen = min(
                shuffled, key=lambda url: (self._cooldown_ends.get(url, 0), self._episodes[url])
            )
            self._episodes[chosen] += 1
            return chosen

    def release(self, replica: str, *, failed: bool = False) -> None:
        with self._lock:
            self._episodes -= Counter([replica])
            if failed:
                self._cooldown_ends[replica] = self._clock() + COOLDOWN_SECONDS
