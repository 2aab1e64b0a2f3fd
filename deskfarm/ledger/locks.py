"""Lets one thread of all the schedulers at a time rewrite a record in the store."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import Redis
from redis.exceptions import LockError

from deskfarm.core.errors import Outage
from deskfarm.ledger.scripts import reachable

_WAIT_SECONDS = 10


@contextmanager
def locked(redis: Redis, kind: str, name: str, *, seconds: float) -> Iterator[None]:
    """The lock lapses after `seconds`, since its holder may be killed."""
    lock = redis.lock(f"df:{kind}-lock:{name}", timeout=seconds, sleep=0.01)
    with reachable():
        if not lock.acquire(blocking_timeout=_WAIT_SECONDS):
            raise Outage(f"the {kind} {name} is being changed by another request")
    try:
        yield
    finally:
        with reachable(), suppress(LockError):  # It went with Redis.
            lock.release()
