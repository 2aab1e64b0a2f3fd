"""Decides which runs get the free slots. It does no I/O.

Owners share the farm equally, and an owner's runs share that part by priority. A run that holds
nothing goes before one that holds something, and every wait counts, so none starves.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush

from deskfarm.ledger.runs import Demand

WEIGHTS = {"low": 1, "normal": 4, "high": 16}

_Rank = tuple[float, float, str]
"""Among an owner's runs, the lowest rank goes first: slots held, then wait, both weighted."""


def allot(slots: int, demands: Sequence[Demand], default_limit: int | None = None) -> Counter[str]:
    """Return how many more slots each run gets.

    The runs that set no `concurrency` hold at most `default_limit` slots between them.
    """
    free = slots - sum(demand.held for demand in demands)
    room = (default_limit or slots) - sum(d.held for d in demands if d.concurrency is None)
    by_name = {demand.run: demand for demand in demands}
    granted, owned = Counter[str](), Counter[str]()
    # One heap for each owner's runs that want more, and one of the owners with such a run.
    queues = defaultdict[str, list[_Rank]](list)
    owners: list[tuple[int, _Rank, str]] = []

    def enqueue_run(demand: Demand) -> None:
        held, weight = demand.held + granted[demand.run], WEIGHTS[demand.priority]
        if held < demand.wanted:
            heappush(queues[demand.owner], (held / weight, -demand.waited * weight, demand.run))

    def enqueue_owner(owner: str) -> None:
        if queues[owner]:
            heappush(owners, (owned[owner], heappop(queues[owner]), owner))

    for demand in demands:
        owned[demand.owner] += demand.held
        enqueue_run(demand)
    for owner in owned:
        enqueue_owner(owner)
    while free > 0 and owners:
        _, (_, _, run), owner = heappop(owners)
        demand = by_name[run]
        if demand.concurrency or room > 0:
            granted[run] += 1
            owned[owner] += 1
            free -= 1
            room -= demand.concurrency is None
            enqueue_run(demand)
        enqueue_owner(owner)
    return granted
