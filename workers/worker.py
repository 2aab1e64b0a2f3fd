"""A worker: many episodes in one process, each on a thread, and one heartbeat for them all."""

import logging
import os
import secrets
import socket
import threading
import time

from deskfarm.core.errors import Outage, Revoked
from deskfarm.core.limits import MIB
from deskfarm.core.settings import Settings
from deskfarm.desktops.isolation.guard import IsolationGuard
from deskfarm.ledger.leases import Heartbeat, Lease, Leases
from deskfarm.ledger.live import LiveLedger
from deskfarm.ledger.reservations import Reservations
from deskfarm.ledger.scripts import Scripts
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.service import logging_about
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.workers import metrics
from deskfarm.workers.episode.runner import EpisodeRunner, WorkerContext
from deskfarm.workers.lookahead import Lookahead
from deskfarm.workers.pool import Start, WarmPool

log = logging.getLogger(__name__)

SLOT_BYTES = 512 * MIB


class Worker:
    def __init__(self, settings: Settings, store: Store, start: Start) -> None:
        self.name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self.slots = settings.slots or _slots_in_memory()
        scripts = Scripts(settings.redis_url.get_secret_value(), settings.lease_seconds)
        self._settings = settings
        self._leases = Leases(scripts, Archive(store), settings.lease_seconds)
        self._live = LiveLedger(scripts)
        self._isolation = IsolationGuard(settings, Archive(store))
        saved_bytes = settings.saved_states_gb * 1024 * MIB
        self._pool = WarmPool(start, settings.warm_desktops, self._isolation.admit, saved_bytes)
        reservations = Reservations(scripts, self.name, settings.lease_seconds)
        self._lookahead = Lookahead(reservations, self._pool, store, settings)
        self._context = WorkerContext(
            self.name, self._leases, self._live, store, self._pool, settings
        )
        self._running: dict[Lease, EpisodeRunner] = {}
        self._evict_at: float | None = None
        self.closed = threading.Event()

    def open(self) -> None:
        """Tell the scheduler that this worker's slots exist."""
        metrics.SLOTS.set(self.slots)
        threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True).start()

    def run_episode(self, ticket: str) -> None:
        """If this returns early, or the ledger is away, the offer or lease simply runs out."""
        if self._evict_at is None:
            ticket = self._lookahead.choose(ticket)
        run, _, episode = ticket.partition("/")
        with logging_about(run=run, episode=episode):
            try:
                is_open = self._evict_at is None
                if is_open and (claim := self._leases.claim(ticket)):
                    self._isolation.record_waiver(run, claim.spec.desktop)
                    runner = self._running[claim.lease] = EpisodeRunner(claim, self._context)
                    try:
                        runner.run()
                    finally:
                        del self._running[claim.lease]
            except (Outage, Revoked) as interruption:
                log.warning("Left to the ledger: %s", interruption)

    def drain(self) -> None:
        """Take no more episodes, and soon hand back those that have not ended."""
        self._evict_at = self._evict_at or time.monotonic() + self._settings.drain_seconds

    def close(self) -> None:
        self._lookahead.close()
        self._pool.close()
        self.closed.set()

    def _keep_beating(self) -> None:
        while True:
            try:
                self._beat()
            except Outage as outage:
                log.warning("No heartbeat: %s", outage)
            except Exception:
                log.exception("The heartbeat failed")
            if self.closed.wait(beat_seconds(len(self._running), self._leases.seconds)):
                return

    def _beat(self) -> None:
        running, draining = dict(self._running), self._evict_at is not None
        if self._evict_at is not None and time.monotonic() >= self._evict_at:
            for episode in running.values():
                _revoke(episode.cancel_token)
        self._pool.trim(0 if draining else self._settings.warm_seconds)
        metrics.DESKTOPS.labels("warm").set(len(self._pool))
        heartbeats = {
            lease: Heartbeat(
                episode.cancel_token.step,
                episode.cancel_token.waiting,
                episode.recorder.usage.cost,
            )
            for lease, episode in running.items()
        }
        for lease, reply in self._leases.beat(
            self.name, self.slots, heartbeats, draining=draining
        ).items():
            if reply in ("revoked", "given_back"):
                running[lease].is_given_back |= reply == "given_back"
                _revoke(running[lease].cancel_token)
            else:
                threading.Thread(target=running[lease].publish, daemon=True).start()
        if not draining:
            self._lookahead.refresh(running)


def beat_seconds(running: int, lease_seconds: float) -> float:
    """Each lease in a beat costs Redis time, so a worker that holds many beats less often."""
    return min(max(0.5, running / 20), 2, lease_seconds / 4)


def _revoke(cancel_token: CancelToken) -> None:
    # Destroying a desktop takes a while, and the other leases cannot wait for it.
    if not cancel_token.revoked:
        threading.Thread(target=cancel_token.revoke, daemon=True).start()


def _slots_in_memory() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(256, memory // SLOT_BYTES))
