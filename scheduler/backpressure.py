"""Holds episodes back from a vLLM pool that is not ready, or whose queue is full.

Each pool's replicas are polled on a separate thread. The dispatcher reads only the latest ceilings.
"""

import dataclasses
import logging
import threading
from collections.abc import Mapping, Sequence

from deskfarm.core.errors import Outage
from deskfarm.core.pools import Pool
from deskfarm.inference.pools import replicas
from deskfarm.inference.pools.backoff import Ceiling, ceiling
from deskfarm.ledger.runs import Demand, RunLedger
from deskfarm.scheduler import metrics
from deskfarm.scheduler.contexts import ContextWatch
from deskfarm.scheduler.fair_share import allot
from deskfarm.scheduler.runs import Runs

log = logging.getLogger(__name__)

ROUND_SECONDS = 1
PAUSE_SECONDS = 3
"""A pause is renewed each round, and ends by itself."""


class Backpressure:
    def __init__(self, pools: Mapping[str, Pool], ledger: RunLedger, runs: Runs) -> None:
        self.ceilings = dict.fromkeys(pools, Ceiling(0))
        self._pools = pools
        self._ledger = ledger
        self._contexts = {model: ContextWatch(pool, runs) for model, pool in pools.items()}

    def start(self, stop: threading.Event) -> None:
        """Start a thread for each pool, so that a slow pool delays no other."""
        for model in self._pools:
            threading.Thread(target=self._watch, args=(model, stop), daemon=True).start()

    def update(self, model: str) -> None:
        pool = self._pools[model]
        live = replicas.read_all(pool)
        readings = list(live.values())
        demands = [demand for demand in self._ledger.demand()[1] if demand.pool == model]
        limit = ceiling(pool, readings, sum(map(self._playing, demands)))
        self.ceilings[model] = limit
        metrics.record_pool(pool, readings, demands, limit)
        if limit.cause and sum(demand.held for demand in demands) >= (limit.episodes or 0):
            for demand in demands:
                if demand.pending:
                    self._ledger.pause(demand.run, limit.cause, PAUSE_SECONDS)
        self._contexts[model].update(set(live), {demand.run for demand in demands})

    def _watch(self, model: str, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.update(model)
            except Outage:
                pass  # The dispatcher meets the same outage, and logs it.
            except Exception:
                log.exception("Could not watch the pool for %s", model)
            stop.wait(ROUND_SECONDS)

    def _playing(self, demand: Demand) -> int:
        """Estimate the episodes that are past set-up, from the ledger's sample of running ones."""
        progress = self._ledger.progress(demand.run)
        if progress is None or not progress.episodes:
            return 0
        shown = progress.episodes
        return progress.running * sum(episode.step > 0 for episode in shown) // len(shown)


def limit_to_ceilings(
    ceilings: Mapping[str, Ceiling], demands: Sequence[Demand], default_limit: int | None = None
) -> list[Demand]:
    """Limit each demand to its fair share of the room under its pool's ceiling."""
    limited: dict[str, Demand] = {}
    for model, limit in ceilings.items():
        if limit.episodes is not None:
            competing = [demand for demand in demands if demand.pool == model]
            shares = allot(limit.episodes, competing, default_limit)
            limited |= {d.run: dataclasses.replace(d, pending=shares[d.run]) for d in competing}
    return [limited.get(demand.run, demand) for demand in demands]
