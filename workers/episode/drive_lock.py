"""One episode at a time may use the operator's Google Drive, since each task's set-up changes it.

The Drive is reserved as an attached machine is. So a dead worker's reservation runs out, and a
worker that is cut off from Redis stops its episode before another can begin.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from deskfarm.core.errors import Outage
from deskfarm.core.settings import Settings
from deskfarm.ledger.machines import DRIVE, MachineLease, Machines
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
    if (lease := machines.lease(DRIVE, holder)) is None:
        raise DriveInUse
    ended = threading.Event()
    # Two threads, since a renewal can hang for longer than the lease lasts.
    threading.Thread(target=_renew, args=(lease, ended), daemon=True).start()
    threading.Thread(target=_watch, args=(lease, ended, cancel_token), daemon=True).start()
    try:
        if lease.was_abandoned:
            cancel_token.waiting = (
                "the last episode at Google Drive was lost, and may still be using it"
            )
            cancel_token.sleep(lease.seconds)
            lease.was_abandoned, cancel_token.waiting = False, None
        yield
    finally:
        ended.set()
        machines.give_back(lease)


def _renew(lease: MachineLease, ended: threading.Event) -> None:
    while not ended.wait(lease.seconds / _LOOKS_PER_LEASE):
        with suppress(Outage):
            lease.renew()


def _watch(lease: MachineLease, ended: threading.Event, cancel_token: CancelToken) -> None:
    while not ended.wait(lease.seconds / _LOOKS_PER_LEASE):
        if not lease.is_held and not ended.is_set():
            cancel_token.revoke()
            return
