"""Limits dispatch to the attached machines that are free."""

import dataclasses
import logging
import time
from collections.abc import Sequence

from deskfarm.core.errors import Outage
from deskfarm.ledger.machines import Machines, none_left
from deskfarm.ledger.runs import Demand, RunLedger
from deskfarm.scheduler.fair_share import allot

log = logging.getLogger(__name__)

_RECOUNT_SECONDS = 1
_PAUSE_SECONDS = 3
"""A pause is renewed at each count, and ends by itself."""


class MachineLimits:
    """Episodes wait for a machine in the queue, where they hold no slot that others could use."""

    def __init__(self, machines: Machines, ledger: RunLedger) -> None:
        self._machines = machines
        self._ledger = ledger
        self._in_service: dict[str, int] = {}
        self._counted_at = 0.0

    def within(self, demands: Sequence[Demand]) -> Sequence[Demand]:
        pools = {demand.machines for demand in demands if demand.machines and demand.pending}
        if not pools:
            return demands
        is_stale = time.monotonic() - self._counted_at >= _RECOUNT_SECONDS
        if is_stale or pools - self._in_service.keys():
            self._counted_at = time.monotonic()
            self._in_service = {pool: self._count(pool, demands) for pool in pools}
        return limit_to_machines(demands, self._in_service)

    def _count(self, pool: str, demands: Sequence[Demand]) -> int:
        try:
            count = len(self._machines.in_service(pool))
        except Outage as outage:  # Other runs are dispatched meanwhile.
            log.warning("Cannot count the machines of %s: %s", pool, outage)
            return 0
        for demand in demands:
            if not count and demand.machines == pool and demand.pending:
                self._ledger.pause(demand.run, none_left(pool), _PAUSE_SECONDS)
        return count


def limit_to_machines(demands: Sequence[Demand], in_service: dict[str, int]) -> list[Demand]:
    """The demands, each limited to its fair share of its pool's free machines."""
    limited: dict[str, Demand] = {}
    for pool, count in in_service.items():
        competing = [demand for demand in demands if demand.machines == pool]
        shares = allot(count, competing)
        limited |= {d.run: dataclasses.replace(d, pending=shares[d.run]) for d in competing}
    return [limited.get(demand.run, demand) for demand in demands]
