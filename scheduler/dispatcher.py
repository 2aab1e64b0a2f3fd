"""Offers episodes to workers. It keeps no state, so any number may run at once."""

import logging
import secrets
import threading
import time
from collections import Counter

from celery import Celery

from deskfarm.core.errors import Outage
from deskfarm.ledger.broker import send_offers
from deskfarm.ledger.runs import SLICE, Demand
from deskfarm.scheduler.backpressure import Backpressure, limit_to_ceilings
from deskfarm.scheduler.fair_share import allot
from deskfarm.scheduler.machines import MachineLimits
from deskfarm.scheduler.services import Services

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
"""The longest wait between rounds. A change in the ledger ends it early."""

IDLE_FACTOR = 9
"""A round reads every run, so the dispatcher then idles for this many times its CPU time.

On a busy farm, one round then serves many changes. On a quiet farm the wait is a few milliseconds.
"""


class Dispatcher:
    def __init__(self, services: Services, broker: Celery) -> None:
        self._runs = services.runs
        self._ledger = services.ledger
        self._leases = services.leases
        self._default_limit = services.settings.concurrency
        self._broker = broker
        self._backpressure = Backpressure(services.settings.pools, services.ledger, services.runs)
        self._machine_limits = MachineLimits(services.machines, services.ledger)
        self._recovered: str | None = None

    def run_until(self, stop: threading.Event) -> None:
        self._backpressure.start(stop)
        while not stop.is_set():
            try:
                stop.wait(self.tick())
                self._ledger.wait_for_change(TICK_SECONDS)
            except Outage as outage:
                log.warning("Cannot dispatch: %s", outage)
                stop.wait(1)
            except Exception:
                log.exception("Dispatch failed")
                stop.wait(1)

    def tick(self) -> float:
        """Dispatch one round, and return the seconds to idle after it."""
        generation = self._ledger.generation(fresh=secrets.token_hex(8))
        if generation != self._recovered:
            self._runs.recover()
            self._recovered = generation
        began = time.thread_time()
        self._leases.reap()
        slots, demands = self._ledger.demand()
        granted = self._grant(slots, demands)
        deciding = time.thread_time() - began
        for run, count in granted.items():
            send_offers(self._broker, self._ledger.offer(run, count, self._leases.seconds))
        for demand in demands:
            if demand.finished:
                self._runs.retire(demand.run)
            elif demand.should_stop and (stop := demand.stop_cause):
                self._runs.cancel(demand.run, by=stop.by, cause=stop.cause)
        return min(IDLE_FACTOR * deciding, TICK_SECONDS)

    def _grant(self, slots: int, demands: list[Demand]) -> Counter[str]:
        """Grant at most `SLICE` free slots, or the first offers would expire before all were
        sent.
        """
        limited = self._machine_limits.within(demands)
        admitted = limit_to_ceilings(self._backpressure.ceilings, limited, self._default_limit)
        slots = min(slots, sum(demand.held for demand in demands) + SLICE)
        return allot(slots, admitted, self._default_limit)
