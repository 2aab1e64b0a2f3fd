"""Heartbeats of the processes that hold jobs. The store names each holder, so Redis may be lost."""

import time
from contextlib import AbstractContextManager
from typing import cast

from deskfarm.ledger import locks
from deskfarm.ledger.scripts import Scripts, reachable

_LAST_SEEN = "df:jobs"
_REMEMBERED_SECONDS = 600
_LOCK_SECONDS = 60


class JobHeartbeats:
    def __init__(self, scripts: Scripts, seconds: float) -> None:
        self._redis = scripts.redis
        self._seconds = seconds

    def beat(self, job: str, holder: str) -> None:
        with reachable():
            self._redis.set(f"df:job:{job}:{holder}", "", px=int(self._seconds * 1000))
            self._redis.zadd(_LAST_SEEN, {job: time.time()})

    def lapses_in(self, job: str, holder: str) -> float | None:
        """The seconds until the holder's heartbeat times out, or None once it has."""
        with reachable():
            left = self._redis.pttl(f"df:job:{job}:{holder}")
        return left / 1000 if left > 0 else None

    def recent(self) -> list[str]:
        """The jobs that were heard from in the last minutes, the latest first."""
        with reachable():
            self._redis.zremrangebyscore(_LAST_SEEN, "-inf", time.time() - _REMEMBERED_SECONDS)
            return cast(list[str], self._redis.zrange(_LAST_SEEN, 0, -1, desc=True))

    def locked(self, job: str) -> AbstractContextManager[None]:
        """Let one thread of all the schedulers at a time rewrite a job's record, log or curves."""
        return locks.locked(self._redis, "job", job, seconds=_LOCK_SECONDS)
