"""A real worker on this process's threads, whose desktops are stand-ins and cost nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

from benchmarks.stand_in import StandIn
from deskfarm.core.errors import Outage
from deskfarm.workers.worker import Worker


@contextmanager
def stand_in_worker(farm, slots=1, desktop=StandIn):
    """It takes its offers straight from the ledger, by the dispatcher's own count."""
    ledger, stop = farm.services.ledger, threading.Event()
    worker = Worker(farm.settings, farm.store, lambda spec, _: desktop(spec))
    worker.slots = 0  # Or the scheduler would send offers, which nobody here reads.
    worker.open()

    def serve():
        while not stop.wait(0.02):
            with suppress(Outage):
                wanting = [demand for demand in ledger.demand()[1] if demand.wanted > demand.held]
                for demand in sorted(wanting, key=lambda demand: -demand.waited)[:1]:
                    for ticket in ledger.offer(demand.run, 1, farm.settings.lease_seconds):
                        worker.run_episode(ticket)

    with closing(worker), ThreadPoolExecutor(slots) as pool:
        threads = [pool.submit(serve) for _ in range(slots)]
        try:
            yield worker
        finally:
            stop.set()
            worker.drain()
    for thread in threads:
        thread.result()
