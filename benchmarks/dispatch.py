"""What it costs to dispatch an episode, with a short queue and with a long one.

The real dispatcher offers episodes through Celery and a real Redis. Only its rounds are counted, in
its own CPU and in Redis's. Between rounds the offers are claimed and committed, and the queue is
filled again.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import rig
from benchmarks.meter import cpu_of
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.broker import create_app
from deskfarm.scheduler.dispatcher import Dispatcher
from deskfarm.scheduler.services import Services
from deskfarm.store import open_store
from tests.support.farm import running_redis

SLOTS = 20
"""That come free for each round."""
SAMPLES = 10
TARGET = 1.3


class Queue:
    def __init__(self, stack: ExitStack, episodes: int, runs: int) -> None:
        home, redis = (
            stack.enter_context(tempfile.TemporaryDirectory()),
            stack.enter_context(running_redis()),
        )
        settings = Settings(home=Path(home), token="a-benchmark's-token", redis_url=redis.url)
        self._services = Services(settings, open_store(settings))
        self._redis, self._pid = redis.client, redis.client.info()["process_id"]
        app = create_app(settings)
        self._dispatcher = Dispatcher(self._services, app)
        self._offers = stack.enter_context(app.connection_for_read()).SimpleQueue(
            app.conf.task_default_queue, no_ack=True
        )
        self._groups = 0
        self.cpu, self.dispatched = 0.0, 0
        for number in range(runs):
            groups = [self._group(SAMPLES) for _ in range(episodes // runs // SAMPLES)]
            fields = {"spec": RunSpec(), "groups": groups, "created": datetime.now(UTC)}
            self._services.ledger.start(
                RunRecord(name=f"run-{number}", open=True, **fields), groups, []
            )

    def round(self) -> None:
        ledger, leases = self._services.ledger, self._services.leases
        leases.beat("worker", SLOTS, {})
        before = self._cpu()
        self._dispatcher.tick()
        self.cpu += self._cpu() - before
        claims = [leases.claim(self._offers.get_nowait().payload[0][0]) for _ in range(SLOTS)]
        for claim in claims:
            leases.commit(claim.lease, claim.group.result(claim.lease.episode, "scored", score=1))
        for run, count in Counter(claim.lease.run for claim in claims).items():
            ledger.add(run, [self._group(count)])
        self.dispatched += SLOTS

    def _cpu(self) -> float:
        return time.thread_time() + cpu_of(self._pid)

    def _group(self, samples: int) -> Group:
        self._groups += 1
        key = f"task-{self._groups}"
        return Group(key=key, task_id=key, task="0" * 64, samples=samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    rounds = parser.parse_args().rounds
    print(rig.machine())
    with ExitStack() as stack:
        queues = {
            "1,000": (short := Queue(stack, 1_000, runs=1)),
            "100,000": (long := Queue(stack, 100_000, runs=1)),
            "100,000, in 100 runs": Queue(stack, 100_000, runs=100),
        }
        for queue in queues.values():
            queue.round()
            queue.cpu, queue.dispatched = 0, 0  # That one connected to the broker.
        # They take turns, so that a change in the machine's load falls on them all.
        for _ in range(rounds):
            for queue in queues.values():
                queue.round()

    rows = [
        [name, f"{1000 * queue.cpu / queue.dispatched:.2f} ms", f"{queue.cpu / short.cpu:.2f}x"]
        for name, queue in queues.items()
    ]
    rig.table(["Episodes queued", "CPU an episode", "Ratio"], *rows)
    rig.require({f"at most {TARGET}x": long.cpu <= TARGET * short.cpu})


if __name__ == "__main__":
    main()
