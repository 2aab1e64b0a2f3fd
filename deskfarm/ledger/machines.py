"""Which attached machines are reserved, and which are out of service.

A reservation is a lock in Redis. Its holder stops trusting it, by the holder's own clock, before
Redis lets it go. What must outlive Redis is in the store: that a machine is out of service, and
that a machine was never released.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import cast

from redis.exceptions import LockError
from redis.lock import Lock

from deskfarm.core.errors import Evicted, NotFound, Outage
from deskfarm.core.machines import MachineInfo
from deskfarm.core.model import Record
from deskfarm.core.names import suggest
from deskfarm.core.settings import Settings
from deskfarm.ledger.scripts import Scripts, reachable
from deskfarm.store.base import Store

DRIVE = "_google-drive"
"""The operator's Google Drive is reserved under this name, which no machine can have."""


class _OutOfService(Record):
    reason: str
    since: datetime


class Reservation:
    def __init__(self, name: str, lock: Lock, seconds: float, requested_at: float) -> None:
        self.name = name
        self.seconds = seconds
        self.was_abandoned = False
        """The last holder never released the machine, and may not know yet that it is lost."""
        self._lock = lock
        self._good_until = requested_at + seconds
        self._extra_seconds = 0.0
        self._changing = threading.Lock()

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._good_until

    def check(self) -> None:
        if not self.is_held:
            raise Evicted(f"the lease on the machine {self.name} ran out")

    def renew(self) -> None:
        """A reservation that was lost stays lost."""
        with self._changing, reachable():
            requested_at = time.monotonic()
            try:
                if self.is_held:
                    self._lock.extend(self.seconds + self._extra_seconds, replace_ttl=True)
                if self.is_held:  # Still: the answer may have come too late.
                    self._good_until = requested_at + self.seconds
            except LockError:
                self._good_until = 0

    @contextmanager
    def extended_by(self, seconds: float) -> Iterator[None]:
        """If the holder stops within the block, the machine stays locked that much longer."""
        self._extra_seconds = seconds
        try:
            self.renew()
            self.check()
            yield
        finally:
            self._extra_seconds = 0
            with suppress(Outage):
                self.renew()

    def release(self) -> None:
        with self._changing, suppress(Outage, LockError), reachable():  # Or else it expires.
            self._good_until = 0
            self._lock.release()


class Machines:
    def __init__(self, scripts: Scripts, store: Store, settings: Settings) -> None:
        self._redis = scripts.redis
        self._store = store
        self._pools = settings.machines
        self._seconds = settings.lease_seconds
        self._out = f"machines/{settings.farm}/out"
        self._unreleased = f"machines/{settings.farm}/lent"

    def in_service(self, pool: str) -> list[str]:
        out = set(self._store.children(self._out))
        hosts = self._pools[pool].hosts if pool in self._pools else {}
        return [name for name in hosts if name not in out]

    def reserve(self, name: str, holder: str) -> Reservation | None:
        """None if another worker has the machine, or it is out of service."""
        lock = self._redis.lock(_key(name), timeout=self._seconds, thread_local=False)
        reservation = Reservation(name, lock, self._seconds, requested_at=time.monotonic())
        with reachable():
            if not lock.acquire(blocking=False, token=f"{holder}/{secrets.token_hex(8)}"):
                return None
        try:
            # Checked under the lock, since the last holder may have just taken the machine out.
            if not self._store.exists(f"{self._out}/{name}"):
                was_released = self._store.create(f"{self._unreleased}/{name}", b"")
                reservation.was_abandoned = not was_released
                return reservation
        except Outage:
            reservation.release()
            raise
        reservation.release()
        return None

    def release(self, reservation: Reservation) -> None:
        with suppress(Outage):
            reservation.renew()
            if reservation.is_held and not reservation.was_abandoned:
                self._store.delete(f"{self._unreleased}/{reservation.name}")
        reservation.release()

    def take_out(self, reservation: Reservation, reason: str) -> None:
        """Needs a live reservation, since to a worker that was frozen every reset seems late."""
        reservation.renew()
        reservation.check()
        out = _OutOfService(reason=reason, since=datetime.now(UTC))
        self._store.put(f"{self._out}/{reservation.name}", out.to_bytes())

    def restore(self, name: str) -> MachineInfo:
        pools = self._pool_of_each()
        if name not in pools:
            raise NotFound(f"there is no machine {name}{suggest(name, pools)}")
        self._store.delete(f"{self._out}/{name}")
        return self._info(name, pools[name])

    def describe(self) -> list[MachineInfo]:
        return [self._info(name, pool) for name, pool in self._pool_of_each().items()]

    def _pool_of_each(self) -> dict[str, str]:
        return {name: pool for pool, alike in self._pools.items() for name in alike.hosts}

    def _info(self, name: str, pool: str) -> MachineInfo:
        if stored := self._store.get(key := f"{self._out}/{name}"):
            out = _OutOfService.from_bytes(stored, key)
            return MachineInfo(
                name=name, pool=pool, state="out", reason=out.reason, since=out.since
            )
        with reachable():
            token = cast(str | None, self._redis.get(_key(name)))
        if token is None:
            return MachineInfo(name=name, pool=pool, state="free")
        return MachineInfo(name=name, pool=pool, state="leased", holder=token.rpartition("/")[0])


def none_left(pool: str) -> str:
    return (
        f"no machine of {pool} is in service: `deskfarm machines` says why, and "
        "`deskfarm machines restore NAME` puts one back"
    )


def _key(name: str) -> str:
    return f"df:machine:{name}"
