"""Many simulated workers in one process, on the ledger's real calls."""

import argparse
import random
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kombu import Message

from benchmarks.simulation import BEATS, EPISODE_SECONDS, STEPS
from deskfarm.core.calls import Usage
from deskfarm.core.settings import Settings
from deskfarm.ledger.broker import create_app
from deskfarm.ledger.leases import Claim, Heartbeat, Leases
from deskfarm.ledger.scripts import Scripts
from deskfarm.runtime.service import freeze_gc
from deskfarm.store import open_store
from deskfarm.store.archive import Archive
from deskfarm.workers.worker import beat_seconds

_STEP_COST = 0.003


@dataclass(eq=False)
class Episode:
    claim: Claim
    offer: Message
    began: float
    sign: Heartbeat = field(default_factory=Heartbeat)


@dataclass
class Worker:
    name: str
    due: float
    episodes: list[Episode] = field(default_factory=list)


class Fleet:
    def __init__(self, settings: Settings, numbers: range) -> None:
        self._scripts = Scripts(settings.redis_url.get_secret_value())
        self._slots, self._archive = settings.slots, Archive(open_store(settings))
        self._leases = Leases(self._scripts, self._archive, settings.lease_seconds)
        self._interval = beat_seconds(self._slots, settings.lease_seconds)
        self._to_come = [f"worker-{number}" for number in numbers]
        self._workers, self._free = deque[Worker](), deque[Worker]()
        self._dice = random.Random(numbers.start)
        self._committers = ThreadPoolExecutor(32)  # A commit waits for the disk.
        self._commits = deque[tuple[Future[bool], Message, Worker]]()
        self._grow()

    def take(self, body: list[Any], offer: Message) -> None:
        [ticket] = body[0]
        if claim := self._leases.claim(ticket):
            self._free.popleft().episodes.append(Episode(claim, offer, time.monotonic()))
            self._grow()
        else:
            offer.ack()

    def beat_next(self) -> float:
        """Let the next worker beat, if it is due. Returns how long until one is."""
        while self._commits and self._commits[0][0].done():
            commit, offer, worker = self._commits.popleft()
            commit.result()
            offer.ack()
            self._free.append(worker)
        if self._workers[0].due <= time.monotonic():
            self._beat(worker := self._workers.popleft())
            worker.due += self._interval
            self._workers.append(worker)
        return self._workers[0].due - time.monotonic()

    def _grow(self) -> None:
        """Workers join as slots fill. One thread could not claim all their offers in time."""
        while self._to_come and len(self._free) < 2 * self._slots:
            self._workers.appendleft(worker := Worker(self._to_come.pop(), time.monotonic()))
            self._free += [worker] * self._slots
            if not self._to_come:
                self._stagger()

    def _stagger(self) -> None:
        """As on a farm that has been full for a while. Episodes would otherwise end in waves."""
        for worker in self._workers:
            for episode in worker.episodes:
                episode.began = time.monotonic() - self._dice.uniform(0, EPISODE_SECONDS)

    def _beat(self, worker: Worker) -> None:
        now = time.monotonic()
        for episode in list(worker.episodes):
            step = 1 + int(STEPS * (now - episode.began) / EPISODE_SECONDS)
            if step > STEPS:
                worker.episodes.remove(episode)
                self._commits.append((self._end(episode), episode.offer, worker))
            elif step > episode.sign.step:
                episode.sign = Heartbeat(step=step, cost=step * _STEP_COST)
        self._scripts.redis.incr(BEATS)
        signs = {episode.claim.lease: episode.sign for episode in worker.episodes}
        self._leases.beat(worker.name, self._slots, signs)

    def _end(self, episode: Episode) -> Future[bool]:
        claim, lease = episode.claim, episode.claim.lease
        fields = {"stop_reason": "done", "step_count": STEPS, "attempts": claim.attempts}
        usage = Usage(cost=STEPS * _STEP_COST)
        result = claim.group.result(lease.episode, "scored", score=1, usage=usage, **fields)
        return self._committers.submit(self._leases.commit, lease, result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs=3, help="of its workers: first, end and step")
    settings, numbers = Settings.load(), range(*parser.parse_args().numbers)
    app, fleet = create_app(settings), Fleet(settings, numbers)
    queue, slots = app.amqp.queues[app.conf.task_default_queue], len(numbers) * settings.slots
    freeze_gc()
    with (
        app.connection_for_read() as connection,
        connection.Consumer(queue, callbacks=[fleet.take], accept=["json"], prefetch_count=slots),
    ):
        while True:
            # A fleet that is behind still takes offers for a moment.
            until = time.monotonic() + max(fleet.beat_next(), 0.005)
            with suppress(TimeoutError):
                while (left := until - time.monotonic()) > 0:
                    connection.drain_events(timeout=left)


if __name__ == "__main__":
    main()
