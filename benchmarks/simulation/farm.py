"""Fills a farm of one size, and measures its scheduler and its Redis."""

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from benchmarks.meter import cpu_of
from benchmarks.processes import ProcessFarm, process_farm
from benchmarks.simulation import BEATS, workers
from benchmarks.simulation.figures import Cost, Figures
from deskfarm.client import Run
from deskfarm.core.settings import Settings
from deskfarm.ledger.broker import OFFERS
from deskfarm.workers.worker import beat_seconds

RUNS_PER_EPISODE = 12 / 10_000
ROUNDS = 10
"""Each run has this many episodes for each that runs at once, so that none ends too soon."""
USERS = ("admin", "alice", "bobby")
FLEETS = 4
SPARE = 1.1
"""Slots for each episode that must be running, since one stands empty between two episodes."""
FILLING_SECONDS = 120


def simulate(episodes: int, *, slots: int, seconds: int) -> Figures:
    worker_count = math.ceil(SPARE * episodes / slots)
    warm_desktops = Settings.model_fields["warm_desktops"].default
    with process_farm(slots=slots, warm_desktops=warm_desktops) as farm:
        pids = {"scheduler": farm.scheduler.pid, "redis": farm.redis_pid}
        idle = {name: _memory(pid, "VmRSS") for name, pid in pids.items()}
        runs = _submit(farm, episodes)
        for first in range(FLEETS):
            farm.spawn(workers.__name__, *map(str, (first, worker_count, FLEETS)))
        with _following(runs) as received:
            deadline = time.monotonic() + FILLING_SECONDS
            while not _is_full(farm, episodes) and time.monotonic() < deadline:
                time.sleep(1)
            running, rates = _measure(farm, pids, received, seconds)
        costs = {n: Cost(rates[n], idle[n], _memory(pid, "VmHWM")) for n, pid in pids.items()}
        beats_due = worker_count / beat_seconds(slots, farm.settings.lease_seconds)
        return Figures(
            episodes=episodes,
            fewest_running=min(running),
            mean_running=fmean(running),
            results_per_second=rates["results"],
            lost_leases=farm.services.ledger.lost_leases(),
            heartbeats=rates["beats"] / beats_due,
            scheduler=costs["scheduler"],
            redis=costs["redis"],
        )


def _submit(farm: ProcessFarm, episodes: int) -> list[Run]:
    count = math.ceil(RUNS_PER_EPISODE * episodes)
    spec = farm.empty | {"policy": {"kind": "noop"}, "samples": ROUNDS * episodes // count}
    clients = [farm.client(USERS[number % len(USERS)]) for number in range(count)]
    return [client.submit(spec | {"name": f"run-{n}"}) for n, client in enumerate(clients)]


def _is_full(farm: ProcessFarm, episodes: int) -> bool:
    """A fleet starts to count its beats once it is full, and its episodes end evenly."""
    is_steady = farm.redis.client.hlen(BEATS) == FLEETS
    return _running(farm) >= (1 + SPARE) / 2 * episodes and is_steady


def _running(farm: ProcessFarm) -> int:
    """Episodes that a worker has claimed. The ledger's count also has those that are on offer."""
    farm.check()
    held = sum(demand.held for demand in farm.services.ledger.demand()[1])
    return held - farm.redis.client.llen(OFFERS)


@contextmanager
def _following(runs: list[Run]) -> Iterator[Counter[str]]:
    received, stop = Counter(dict.fromkeys((run.name for run in runs), 0)), threading.Event()

    def follow(run: Run) -> None:
        for page in run.follow():
            received[run.name] += len(page.results)
            if stop.is_set():
                return

    with ThreadPoolExecutor(len(runs)) as pool:
        followers = pool.map(follow, runs)
        try:
            yield received
        finally:
            stop.set()
        list(followers)


def _measure(
    farm: ProcessFarm, pids: dict[str, int], received: Counter[str], seconds: int
) -> tuple[list[int], dict[str, float]]:
    """How many episodes were running at each second, and how much each count rose a second."""

    def counts() -> dict[str, float]:
        return {name: cpu_of(pid) for name, pid in pids.items()} | {
            "results": received.total(),
            "beats": sum(map(int, farm.redis.client.hvals(BEATS))),
        }

    began, before, running = time.monotonic(), counts(), []
    while time.monotonic() - began < seconds:
        time.sleep(1)
        running.append(_running(farm))
    elapsed = time.monotonic() - began
    return running, {name: (count - before[name]) / elapsed for name, count in counts().items()}


def _memory(pid: int, field: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])
