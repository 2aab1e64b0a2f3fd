"""One episode at a time may use the operator's Google Drive, since each task's set-up changes it.

The Drive is reserved as an attached machine is. So a dead worker's reservation runs out, and a
worker that is cut off from Redis stops its episode before another can begin.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from deskfarm.core.errors import Outage
from deskfarm.core.settings import Settings
from deskfarm.ledger.machines import DRIVE, Machines, Reservation
from deskfarm.ledger.scripts import Scripts
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.base import Store

_LOOKS_PER_LEASE = 15


class DriveInUse(Exception):
    """Another episode holds the lock."""


@contextmanager
def drive_lock(
    settings: Settings, store: Store, holder: str, cancel_token: CancelToken
) -> Iterator[None]:
    """Raises `DriveInUse`. If the lock is lost within the block, the attempt is revoked."""
    machines = Machines(Scripts(settings.redis_url.get_secret_value()), store, settings)
    if (reservation := machines.reserve(DRIVE, holder)) is None:
        raise DriveInUse
    ended = threading.Event()
    # Two threads, since a renewal can hang for longer than the lease lasts.
    threading.Thread(target=_renew, args=(reservation, ended), daemon=True).start()
    threading.Thread(target=_watch, args=(reservation, ended, cancel_token), daemon=True).start()
    try:
        if reservation.was_abandoned:
            cancel_token.waiting = (
                "the last episode at Google Drive was lost, and may still be using it"
            )
            cancel_token.sleep(reservation.seconds)
            reservation.was_abandoned, cancel_token.waiting = False, None
        yield
    finally:
        ended.set()
        machines.release(reservation)


def _renew(reservation: Reservation, ended: threading.Event) -> None:
    while not ended.wait(reservation.seconds / _LOOKS_PER_LEASE):
        with suppress(Outage):
            reservation.renew()


def _watch(reservation: Reservation, ended: threading.Event, cancel_token: CancelToken) -> None:
    while not ended.wait(reservation.seconds / _LOOKS_PER_LEASE):
        if not reservation.is_held and not ended.is_set():
            cancel_token.revoke()
            return
