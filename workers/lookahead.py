"""Has the pool set up the episodes that are queued next, in the runs that play on this worker."""

import logging
import time
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from deskfarm import tasks
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import DeskfarmError, Outage, SetupFailed
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.ledger.leases import Lease
from deskfarm.ledger.reservations import Reservation, Reservations
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import assets
from deskfarm.tasks.image_check import require_image
from deskfarm.workers.episode.warm_start import can_save
from deskfarm.workers.pool import Purpose, WarmPool
from deskfarm.workers.set_up import SetUp, set_up, set_up_key

log = logging.getLogger(__name__)

_FINDS_A_TIMER = "pgrep -x 'sleep|timeout' || grep -qs nanosleep /proc/[0-9]*/wchan"


@dataclass
class _Held:
    reservation: Reservation
    since: float = field(default_factory=time.monotonic)
    is_queued: bool = True


class Lookahead:
    """The heartbeat calls `refresh`, and each slot calls `choose`."""

    def __init__(
        self, reservations: Reservations, pool: WarmPool, store: Store, settings: Settings
    ) -> None:
        self._reservations = reservations
        self._pool = pool
        self._store = store
        self._settings = settings
        self._held: dict[str, _Held] = {}
        # The heartbeat must not wait for the store.
        self._loader = ThreadPoolExecutor(1, thread_name_prefix="lookahead")

    def choose(self, ticket: str) -> str:
        """The ticket to claim, in place of the one that was offered."""
        ours = [held.reservation.episode for held in self._queued(ticket.partition("/")[0])]
        if ours and ticket not in self._held:
            with suppress(Outage):  # The claim will meet it too.
                return self._reservations.exchange(ticket, ours, self._settings.warm_seconds)
        return ticket

    def refresh(self, running: Collection[Lease]) -> None:
        """Reserve at most one episode for each that runs here, whose end will make room for it."""
        self._forget({lease.ticket for lease in running})
        size, oldest = self._settings.warm_desktops, time.monotonic() - self._settings.warm_seconds
        for run, count in Counter(lease.run for lease in running).most_common():
            room = size - sum(held.since > oldest for held in self._queued())
            # One whose desktop has expired still counts for its run. Or a worker with long
            # episodes would go on to prepare the whole queue.
            if (wanted := min(room, min(count, size) - len(self._queued(run)))) > 0:
                for reservation in self._reservations.reserve(run, wanted):
                    held = self._held[reservation.ticket] = _Held(reservation)
                    self._loader.submit(self._prepare, held)

    def close(self) -> None:
        self._loader.shutdown(wait=False, cancel_futures=True)

    def _queued(self, run: str | None = None) -> list[_Held]:
        held = list(self._held.values())
        return [each for each in held if each.is_queued and run in (None, each.reservation.run)]

    def _forget(self, running: set[str]) -> None:
        """One that has just left the queue gets another beat, since a slot may be claiming it."""
        tickets = [held.reservation.ticket for held in self._queued()]
        waiting = self._reservations.still_waiting(tickets) if tickets else set()
        for ticket, held in list(self._held.items()):
            if not held.is_queued and ticket not in running:
                del self._held[ticket]
                self._pool.withdraw(ticket)
            held.is_queued = ticket in waiting

    def _prepare(self, held: _Held) -> None:
        reservation = held.reservation
        spec, settings, blobs = reservation.spec, self._settings, Blobs(self._store)
        try:
            task = blobs.load(Task, reservation.group.task)
            is_restored = reservation.group.samples > 1 and can_save(task, spec, settings)
            if is_restored or not tasks.can_start_warm(task, spec, settings):
                return
            tasks.require_needs(task, spec, settings)
            require_image(task, spec, settings, blobs)
        except Exception as error:  # The attempt will meet it too, and report it.
            is_bug = not isinstance(error, DeskfarmError)
            log.info("%s is not prepared: %s", reservation.ticket, error, exc_info=is_bug)
            return
        if held.is_queued:
            purpose = Purpose(reservation.ticket, set_up_key(task, spec))
            self._pool.prepare(spec.desktop, purpose, partial(self._set_up, task, spec))

    def _set_up(
        self, task: Task, spec: RunSpec, desktop: Desktop, cancel_token: CancelToken
    ) -> SetUp:
        """This harness is thrown away. The attempt makes its own, with its judge and its blobs."""
        settings = assets.for_attempt(self._settings, spec, task, self._store, cancel_token)
        blobs = Blobs(self._store)
        with tasks.harness(task, desktop, blobs, settings, cancel_token, spec=spec) as harness:
            if not isinstance(harness, tasks.Resumable):
                raise SetupFailed(f"a harness of the format {task.format} is not Resumable")
            done = set_up(harness, desktop, spec, cancel_token)
        if desktop.execute(_FINDS_A_TIMER, shell=True).exit_code == 0:
            raise SetupFailed("it left a timer running, which would use up the agent's time")
        return done
