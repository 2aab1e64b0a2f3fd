"""Seats a worker's episodes at replicas.

An episode keeps its seat until the replica fails, since that replica has its history in cache.
Each worker spreads its own episodes evenly, so workers need not agree on anything.
"""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence

SHUN_SECONDS = 30
"""How long a replica that failed one episode is the last choice of the others."""


class Router:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._seated = Counter[str]()
        self._shunned: dict[str, float] = {}
        self._lock = threading.Lock()

    def take(self, replicas: Sequence[str]) -> str:
        """The emptiest replica. If all have lately failed, the one that failed longest ago."""
        with self._lock:
            now = self._clock()
            self._shunned = {url: end for url, end in self._shunned.items() if end > now}
            # Workers with one episode each must not all choose the first.
            shuffled = random.sample(replicas, len(replicas))
            chosen = min(shuffled, key=lambda url: (self._shunned.get(url, 0), self._seated[url]))
            self._seated[chosen] += 1
            return chosen

    def leave(self, replica: str, *, failed: bool = False) -> None:
        with self._lock:
            self._seated -= Counter([replica])
            if failed:
                self._shunned[replica] = self._clock() + SHUN_SECONDS
